#include "view/tui/timeline_keys.h"

#include <curses.h>
#include <limits.h>

#include "base/memory.h"
#include "recording/recording.h"
#include "view/tui/terminal.h"

#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
#define LONG_STEP 10

static const unsigned usual_intervals_ms[] = {100, 200, 500, 1000, 2000, 5000, 10000, 30000, 60000};

static void show(struct stage *stage, int changed, const struct failure *failure)
{
    if (changed)
        stage_update(stage);
    if (changed < 0)
        stage_say(stage, "%s", failure->message);
}

static void set_interval(struct stage *stage, uint64_t interval_ns)
{
    feed_set_interval(&stage->feed, interval_ns);
    if (stage->feed.replay || stage->feed.shows_totals)
        stage_say(stage, "The screen moves on every %g s.", (double)interval_ns / NS_PER_S);
}

static void step_interval(struct stage *stage, bool longer)
{
    size_t count = ARRAY_SIZE(usual_intervals_ms);

    for (size_t i = 0; i < count; i++) {
        uint64_t ns = usual_intervals_ms[longer ? i : count - 1 - i] * NS_PER_MS;

        if (longer ? ns > stage->feed.interval_ns : ns < stage->feed.interval_ns) {
            set_interval(stage, ns);
            break;
        }
    }
}

static void interval_typed(enum prompt_event event, const char *text, void *stage)
{
    uint64_t ns;

    if (event != PROMPT_ACCEPTED || !*text)
        return;
    if (duration_parse(text, NS_PER_S, &ns) && ns >= SHORTEST_INTERVAL_NS)
        set_interval(stage, ns);
    else
        stage_say(stage, "'%s' isn't a time of 10ms or more, such as 2 or 500ms.", text);
}

static void go_to(struct stage *stage, long number)
{
    struct failure failure;
    int changed = feed_seek(&stage->feed, number, &failure);

    stage->feed.paused = true;
    show(stage, changed, &failure);
    if (!changed && number != (long)stage->feed.number)
        stage_say(stage, "This is the %s interval.", number < 0 ? "first" : "last");
}

static void time_typed(enum prompt_event event, const char *text, void *context)
{
    struct stage *stage = context;
    const struct feed *feed = &stage->feed;
    size_t count = recording_interval_count(feed->source), number = 0;
    struct time_range range = {0};
    uint64_t from, to;

    if (event != PROMPT_ACCEPTED || !*text)
        return;
    if (!time_bound_parse(&range.from, text)) {
        stage_say(stage, "'%s' isn't a time, such as 03:12, +30s or -10m.", text);
        return;
    }
    time_range_resolve(&range, feed->replay_start, recording_interval_time(feed->source, count - 1),
                       &from, &to);
    while (number < count && recording_interval_time(feed->source, number) < from)
        number++;
    go_to(stage, (long)number);
}

/* A held key makes one long step, as a large interval takes longer to read than a key to repeat. */
static void step(struct stage *stage, int key, long intervals)
{
    go_to(stage, (long)stage->feed.number + intervals * (1 + terminal_take_repeats(key)));
}

static void take_replay_key(struct stage *stage, int key)
{
    if (key == TERMINAL_KEY(KEY_LEFT) || key == TERMINAL_KEY(KEY_RIGHT))
        step(stage, key, key == TERMINAL_KEY(KEY_LEFT) ? -1 : 1);
    else if (key == '[' || key == ']')
        step(stage, key, key == '[' ? -LONG_STEP : LONG_STEP);
    else if (key == '{' || key == '}')
        go_to(stage, key == '{' ? -1 : LONG_MAX);
    else if (key == '@')
        prompt_open(&stage->prompt, "Go to (03:12, +30s, -10m)", "", time_typed, stage);
}

void feed_keys_take(struct stage *stage, int key)
{
    struct failure failure;

    switch (key) {
    case ' ':
    case 'p':
        feed_toggle_pause(&stage->feed);
        break;
    case 't':
        show(stage, feed_toggle_totals(&stage->feed, &failure), &failure);
        break;
    case 'z':
        show(stage, feed_restart_totals(&stage->feed, &failure), &failure);
        break;
    case '+':
    case '=':
    case '-':
        step_interval(stage, key != '-');
        break;
    case 'd':
        prompt_open(&stage->prompt, "Interval (2, 500ms)", "", interval_typed, stage);
        break;
    default:
        if (stage->feed.replay)
            take_replay_key(stage, key);
    }
}
