/* The stack of screens, and what they share. */
#pragma once

#include "view/tui/on_demand.h"
#include "view/tui/prompt.h"
#include "view/tui/timeline.h"

struct screen {
    const struct screen_ops *ops;
    struct screen_stack *stack;
    struct screen *below;
};

struct hint {
    const char *key, *action;
};

struct screen_ops {
    /* The timeline has changed. Called for covered screens too. NULL for a screen that doesn't show
     * the timeline; the timeline's keys are then off. */
    void (*update)(struct screen *screen);
    /* On every line but the last. */
    void (*draw)(struct screen *screen);
    /* Returns whether the screen took the key. */
    bool (*key)(struct screen *screen, int key);
    void (*release)(struct screen *screen); /* what the screen holds; may be NULL */
    const struct hint *hints;               /* the most useful first, ending with a NULL key */
    bool is_overlay;                        /* `q` closes the screen and doesn't quit */
};

struct screen_stack {
    struct timeline timeline;
    struct on_demand on_demand;
    struct prompt prompt;
    struct screen *top;
    char *message;
};

/* Takes the screen. */
void screen_stack_push(struct screen_stack *stack, struct screen *screen,
                       const struct screen_ops *ops);
void screen_stack_pop(struct screen_stack *stack);
void screen_stack_update(struct screen_stack *stack);
void screen_stack_draw(struct screen_stack *stack);
/* Shows a message in place of the hints, until screen_stack_hush. */
void screen_stack_say(struct screen_stack *stack, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void screen_stack_hush(struct screen_stack *stack);
