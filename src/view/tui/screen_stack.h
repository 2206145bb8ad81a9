/* The stack of screens, and what they share. */
#pragma once

#include "view/tui/on_demand.h"
#include "view/tui/prompt.h"
#include "view/tui/timeline.h"

struct screen {
    const struct screen_ops *ops;
    struct stage *stage;
    struct screen *below;
};

struct hint {
    const char *key, *action;
};

struct screen_ops {
    /* The feed has changed. Covered screens hear of it too. NULL if it doesn't show the feed, whose
     * keys then don't work in it. */
    void (*update)(struct screen *screen);
    /* On every line but the last. */
    void (*draw)(struct screen *screen);
    /* Returns whether it took the key. */
    bool (*key)(struct screen *screen, int key);
    void (*free)(struct screen *screen);
    const struct hint *hints; /* the most useful first, and then an empty one */
    bool is_overlay;          /* `q` closes it */
};

struct stage {
    struct feed feed;
    struct probes probes;
    struct prompt prompt;
    struct screen *top;
    char *message;
};

/* Takes the screen. */
void stage_push(struct stage *stage, struct screen *screen, const struct screen_ops *ops);
void stage_pop(struct stage *stage);
void stage_update(struct stage *stage);
void stage_draw(struct stage *stage);
/* Shows a message in place of the hints, until stage_hush. */
void stage_say(struct stage *stage, const char *format, ...) __attribute__((format(printf, 2, 3)));
void stage_hush(struct stage *stage);
