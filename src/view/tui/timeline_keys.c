#include "view/tui/timeline_keys.h"

#include <curses.h>
#include <limits.h>

#include "base/memory.h"
#include "base/time_range.h"
#include "view/tui/terminal.h"

#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
#define LONG_STEP 10

static const unsigned usual_intervals_ms[] = {100, 200, 500, 1000, 2000, 5000, 10000, 30000, 60000};

static void show(struct screen_stack *stack, int changed, const struct failure *failure)
{
    if (changed)
        screen_stack_update(stack);
    if (changed < 0)
        screen_stack_say(stack, "%s", failure->message);
}

static void set_interval(struct screen_stack *stack, uint64_t interval_ns)
{
    timeline_set_interval(&stack->timeline, interval_ns);
    if (stack->timeline.replay || stack->timeline.shows_totals)
        screen_stack_say(stack, "The screen moves on every %g s.", (double)interval_ns / NS_PER_S);
}

static void step_interval(struct screen_stack *stack, bool longer)
{
    size_t count = ARRAY_SIZE(usual_intervals_ms);

    for (size_t i = 0; i < count; i++) {
        uint64_t ns = usual_intervals_ms[longer ? i : count - 1 - i] * NS_PER_MS;

        if (longer ? ns > stack->timeline.interval_ns : ns < stack->timeline.interval_ns) {
            set_interval(stack, ns);
            break;
        }
    }
}

static void interval_typed(enum prompt_event event, const char *text, void *stack)
{
    uint64_t ns;

    if (event != PROMPT_ACCEPTED || !*text)
        return;
    if (duration_parse(text, NS_PER_S, &ns) && ns >= SHORTEST_INTERVAL_NS)
        set_interval(stack, ns);
    else
        screen_stack_say(stack, "'%s' isn't a time of 10ms or more, such as 2 or 500ms.", text);
}

static void go_to(struct screen_stack *stack, long number)
{
    struct failure failure;
    int changed = timeline_seek(&stack->timeline, number, &failure);

    stack->timeline.paused = true;
    show(stack, changed, &failure);
    if (!changed && stack->timeline.wanted == stack->timeline.number &&
        number != (long)stack->timeline.wanted)
        screen_stack_say(stack, "This is the %s interval.", number < 0 ? "first" : "last");
}

static void time_typed(enum prompt_event event, const char *text, void *context)
{
    struct screen_stack *stack = context;
    const struct timeline *timeline = &stack->timeline;
    const struct source *source = timeline->source;
    size_t count = timeline->interval_count, number = 0;
    struct time_range range = {0};
    uint64_t from, to;

    if (event != PROMPT_ACCEPTED || !*text)
        return;
    if (!time_bound_parse(&range.from, text)) {
        screen_stack_say(stack, "'%s' isn't a time, such as 03:12, +30s or -10m.", text);
        return;
    }
    time_range_resolve(&range, timeline->replay_start,
                       source->ops->interval_time(source, count - 1), &from, &to);
    while (number < count && source->ops->interval_time(source, number) < from)
        number++;
    go_to(stack, (long)number);
}

/* A held key makes one long step, as a large interval takes longer to read than a key to repeat. */
static void step(struct screen_stack *stack, int key, long intervals)
{
    go_to(stack, (long)stack->timeline.wanted + intervals * (1 + terminal_take_repeats(key)));
}

static void take_replay_key(struct screen_stack *stack, int key)
{
    if (key == TERMINAL_KEY(KEY_LEFT) || key == TERMINAL_KEY(KEY_RIGHT))
        step(stack, key, key == TERMINAL_KEY(KEY_LEFT) ? -1 : 1);
    else if (key == '[' || key == ']')
        step(stack, key, key == '[' ? -LONG_STEP : LONG_STEP);
    else if (key == '{' || key == '}')
        go_to(stack, key == '{' ? -1 : LONG_MAX);
    else if (key == '@')
        prompt_open(&stack->prompt, "Go to (03:12, +30s, -10m)", "", time_typed, stack);
}

void timeline_keys_take(struct screen_stack *stack, int key)
{
    struct failure failure;

    switch (key) {
    case ' ':
    case 'p':
        stack->timeline.paused = !stack->timeline.paused;
        break;
    case 't':
        show(stack, timeline_toggle_totals(&stack->timeline, &failure), &failure);
        break;
    case 'z':
        show(stack, timeline_restart_totals(&stack->timeline, &failure), &failure);
        break;
    case '+':
    case '=':
    case '-':
        step_interval(stack, key != '-');
        break;
    case 'd':
        prompt_open(&stack->prompt, "Interval (2, 500ms)", "", interval_typed, stack);
        break;
    default:
        if (stack->timeline.replay)
            take_replay_key(stack, key);
    }
}
