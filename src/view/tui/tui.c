#include "view/tui/tui.h"

#include <sys/param.h>

#include "view/tui/pen.h"
#include "view/tui/screens.h"
#include "view/tui/terminal.h"
#include "view/tui/timeline_keys.h"

/* How late the end of the run, or a signal that came just before the wait, may be noticed. */
#define LONGEST_WAIT_NS (200 * NS_PER_MS)

/* Returns false to quit. */
static bool take_key(struct screen_stack *stack, int key)
{
    bool in_overlay = stack->top->ops->is_overlay;

    if (key == TERMINAL_KEY(KEY_RESIZE) || key == TERMINAL_CONTROL('L')) {
        clearok(curscr, true);
        return true;
    }
    screen_stack_hush(stack);
    if ((stack->prompt.label && prompt_key(&stack->prompt, key)) ||
        stack->top->ops->key(stack->top, key))
        return true;
    if (key == TERMINAL_ESCAPE || key == '\b' || (key == 'q' && in_overlay)) {
        if (stack->top->below)
            screen_stack_pop(stack);
    } else if (key == 'q' || key == TERMINAL_KEY(KEY_F(10))) {
        return false;
    } else if (!in_overlay && (key == '?' || key == 'h' || key == TERMINAL_KEY(KEY_F(1)))) {
        help_screen_open(stack);
    } else if (stack->top->ops->update) {
        timeline_keys_take(stack, key);
    }
    return true;
}

static bool is_over(const struct timeline *timeline, const struct tui_options *options)
{
    bool has_shown_all =
        options->count && timeline->snapshot && timeline->number + 1 >= options->count;

    if (options->count && timeline->number + 1 == timeline->interval_count)
        has_shown_all = true;
    /* The last interval stays on the screen for as long as the others did. */
    return terminal_wants_exit() || (has_shown_all && !timeline_time_left(timeline)) ||
           (options->finished && options->finished(options->context));
}

static int tick(struct screen_stack *stack, struct failure *failure)
{
    int changed = timeline_tick(&stack->timeline, failure);

    if (changed < 0 && stack->timeline.replay) {
        screen_stack_say(stack, "%s", failure->message);
        changed = 1;
    }
    if (changed > 0 && !stack->timeline.replay)
        on_demand_review(&stack->on_demand, stack->timeline.snapshot);
    if (changed > 0)
        screen_stack_update(stack);
    return changed;
}

/* A warning waits until the foot of the screen is free. Returns whether a warning was shown. */
static bool show_warning(struct screen_stack *stack)
{
    bool is_free = !stack->message && !stack->prompt.label;
    const char *warning = is_free ? warnings_take(&stack->timeline.source->warnings) : NULL;

    if (warning)
        screen_stack_say(stack, "%s", warning);
    return warning;
}

static int run(struct screen_stack *stack, const struct tui_options *options,
               struct failure *failure)
{
    struct timeline *timeline = &stack->timeline;
    int changed = 1, key;

    while (changed >= 0) {
        uint64_t wait_ns;

        /* Keys that have queued up share one drawing. */
        for (; terminal_read_key(&key); changed = 1) {
            if (!take_key(stack, key))
                return 0;
        }
        bool is_working = timeline_work(timeline, &(double){0});

        if (show_warning(stack) || changed || is_working)
            screen_stack_draw(stack);
        wait_ns = is_working ? 0 : MIN(timeline_time_left(timeline), LONGEST_WAIT_NS);
        if (terminal_wait(timeline->source->fd, held_output_fd(options->output), wait_ns))
            timeline->source->ops->service(timeline->source);
        held_output_take(options->output);
        if (is_over(timeline, options))
            return 0;
        changed = tick(stack, failure);
    }
    return changed;
}

int tui_run(struct source *source, const struct tui_options *options, struct failure *failure)
{
    struct screen_stack stack = {.on_demand.source = source};
    int error = timeline_open(&stack.timeline, source, options, failure);

    if (error >= 0)
        error = top_screen_open(&stack, options, failure);
    if (!error)
        error = terminal_open(failure);
    if (!error) {
        pen_setup();
        error = run(&stack, options, failure);
        terminal_close();
        if (source->ops->target_ended && source->ops->target_ended(source))
            failure_warn("%s has ended", source->layout->target);
    }
    while (stack.top)
        screen_stack_pop(&stack);
    screen_stack_hush(&stack);
    timeline_close(&stack.timeline);
    return error;
}
