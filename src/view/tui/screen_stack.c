#include "view/tui/screen_stack.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "view/tui/paragraph.h"

void stage_push(struct stage *stage, struct screen *screen, const struct screen_ops *ops)
{
    *screen = (struct screen){.ops = ops, .stage = stage, .below = stage->top};
    stage->top = screen;
}

void stage_pop(struct stage *stage)
{
    struct screen *screen = stage->top;

    stage->top = screen->below;
    screen->ops->free(screen);
}

void stage_update(struct stage *stage)
{
    for (struct screen *screen = stage->top; screen; screen = screen->below) {
        if (screen->ops->update)
            screen->ops->update(screen);
    }
}

static int hint_width(struct hint hint)
{
    return pen_width(hint.key) + pen_width(hint.action) + 2;
}

static void draw_hint(struct pen *pen, struct hint hint)
{
    if (hint_width(hint) > pen_room(pen))
        return;
    pen_text(pen, INK_SORTED, hint.key);
    pen_printf(pen, INK_PLAIN, " %s ", hint.action);
}

static void draw_hints(const struct stage *stage)
{
    const struct screen_ops *ops = stage->top->ops;
    const struct hint help = {"?", "help"}, quit = {"q", "quit"};
    struct pen line = pen_line(LINES - 1, INK_PLAIN);
    struct pen pen = line;

    if (!ops->is_overlay) {
        pen = pen_take(&line, COLS - hint_width(help) - hint_width(quit));
        if (stage->feed.replay && ops->update)
            draw_hint(&pen, (struct hint){pen_glyph("←→", "Left/Right"), "step"});
        draw_hint(&line, help);
        draw_hint(&line, quit);
    }
    for (const struct hint *hint = ops->hints; hint->key; hint++) {
        bool resumes = stage->feed.paused && !strcmp(hint->action, "pause");

        draw_hint(&pen, (struct hint){hint->key, resumes ? "play" : hint->action});
    }
}

void stage_draw(struct stage *stage)
{
    erase();
    stage->top->ops->draw(stage->top);
    if (stage->prompt.label) {
        prompt_draw(&stage->prompt);
    } else if (stage->message) {
        paragraph_draw(LINES - paragraph_height(stage->message), INK_INEXACT, stage->message);
    } else {
        draw_hints(stage);
    }
    refresh();
}

void stage_say(struct stage *stage, const char *format, ...)
{
    va_list arguments;

    stage_hush(stage);
    va_start(arguments, format);
    memory_check(vasprintf(&stage->message, format, arguments) < 0 ? NULL : stage->message);
    va_end(arguments);
}

void stage_hush(struct stage *stage)
{
    free(stage->message);
    stage->message = NULL;
}
