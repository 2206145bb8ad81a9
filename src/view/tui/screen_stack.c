#include "view/tui/screen_stack.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "view/tui/paragraph.h"

void screen_stack_push(struct screen_stack *stack, struct screen *screen,
                       const struct screen_ops *ops)
{
    *screen = (struct screen){.ops = ops, .stack = stack, .below = stack->top};
    stack->top = screen;
}

void screen_stack_pop(struct screen_stack *stack)
{
    struct screen *screen = stack->top;

    stack->top = screen->below;
    if (screen->ops->release)
        screen->ops->release(screen);
    free(screen);
}

void screen_stack_update(struct screen_stack *stack)
{
    for (struct screen *screen = stack->top; screen; screen = screen->below) {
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

static void draw_hints(const struct screen_stack *stack)
{
    const struct screen_ops *ops = stack->top->ops;
    const struct hint help = {"?", "help"}, quit = {"q", "quit"};
    struct pen line = pen_line(LINES - 1, INK_PLAIN);
    struct pen pen = line;

    if (!ops->is_overlay) {
        pen = pen_take(&line, COLS - hint_width(help) - hint_width(quit));
        if (stack->timeline.replay && ops->update)
            draw_hint(&pen, (struct hint){pen_glyph("←→", "Left/Right"), "step"});
        draw_hint(&line, help);
        draw_hint(&line, quit);
    }
    for (const struct hint *hint = ops->hints; hint->key; hint++) {
        bool resumes = stack->timeline.paused && !strcmp(hint->action, "pause");

        draw_hint(&pen, (struct hint){hint->key, resumes ? "play" : hint->action});
    }
}

void screen_stack_draw(struct screen_stack *stack)
{
    erase();
    stack->top->ops->draw(stack->top);
    if (stack->prompt.label) {
        prompt_draw(&stack->prompt);
    } else if (stack->message) {
        paragraph_draw(LINES - paragraph_height(stack->message), INK_INEXACT, stack->message);
    } else {
        draw_hints(stack);
    }
    refresh();
}

void screen_stack_say(struct screen_stack *stack, const char *format, ...)
{
    screen_stack_hush(stack);
    stack->message = memory_printf_arguments(format);
}

void screen_stack_hush(struct screen_stack *stack)
{
    free(stack->message);
    stack->message = NULL;
}
