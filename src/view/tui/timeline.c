#include "view/tui/timeline.h"

#include <sys/param.h>

#include "model/neighbours.h"
#include "model/profile.h"
#include "recording/recording.h"

/* The first interval is short, so that the screen isn't empty for long. */
#define FIRST_INTERVAL_NS (250 * NS_PER_MS)

static uint64_t now(void)
{
    return duration_now(CLOCK_MONOTONIC);
}

static void clear_totals(struct feed *feed, size_t first)
{
    totals_clear(feed->totals);
    profile_free(feed->totals_profile);
    neighbours_free(feed->totals_neighbours);
    feed->totals_profile = NULL;
    feed->totals_neighbours = NULL;
    feed->totals_first = feed->totals_end = first;
}

int feed_open(struct feed *feed, struct source *source, const struct tui_options *options,
              struct failure *failure)
{
    uint64_t first_ns = MIN(options->interval_ns, FIRST_INTERVAL_NS);

    *feed = (struct feed){
        .source = source,
        .replay = options->replay,
        .interval_ns = options->interval_ns,
        .due_ns = now() + (options->replay ? options->interval_ns : first_ns),
        .paused = options->replay && !options->count,
        .totals = totals_new(source->layout, options->keys),
        .held = totals_new(source->layout, options->keys),
    };
    return feed->replay ? feed_seek(feed, 0, failure) : 0;
}

void feed_close(struct feed *feed)
{
    snapshot_free(feed->snapshot);
    clear_totals(feed, 0);
    totals_free(feed->totals);
    totals_free(feed->held);
}

struct snapshot *feed_read(const struct feed *feed, size_t number, struct failure *failure)
{
    struct snapshot *snapshot = NULL;
    int got;

    recording_seek(feed->source, number);
    got = feed->source->ops->next(feed->source, &snapshot, failure);
    if (!got)
        failure_format(failure, false, "%s has lost interval %zu", feed->replay, number + 1);
    return got > 0 ? snapshot : NULL;
}

static void add_recorded(struct feed *feed, const struct snapshot *snapshot)
{
    totals_add(feed->totals, snapshot);
    if (snapshot->profile) {
        if (!feed->totals_profile)
            feed->totals_profile = profile_new();
        profile_merge(feed->totals_profile, snapshot->profile, NULL, NULL);
    }
    if (snapshot->neighbours) {
        if (!feed->totals_neighbours)
            feed->totals_neighbours = neighbours_new(KEY_PROCESS);
        neighbours_merge(feed->totals_neighbours, snapshot->neighbours);
    }
    feed->totals_end++;
}

bool feed_is_summing(const struct feed *feed)
{
    return feed->replay && feed->shows_totals && feed->totals_end <= feed->number;
}

/* A replay sums only while the totals are shown, and a slice at a time, so that keys are answered
 * on the way through a long recording. */
static int sum_a_slice(struct feed *feed, struct failure *failure)
{
    uint64_t deadline = now() + FEED_SLICE_NS;

    while (feed_is_summing(feed) && now() < deadline) {
        bool on_screen = feed->totals_end == feed->number;
        struct snapshot *earlier = on_screen ? NULL : feed_read(feed, feed->totals_end, failure);

        if (!on_screen && !earlier) {
            feed->shows_totals = false;
            return -EIO;
        }
        add_recorded(feed, on_screen ? feed->snapshot : earlier);
        snapshot_free(earlier);
    }
    return 1;
}

int feed_seek(struct feed *feed, long number, struct failure *failure)
{
    size_t wanted = MIN((size_t)MAX(number, 0), recording_interval_count(feed->source) - 1);
    uint64_t start = now();
    struct snapshot *snapshot;

    if (feed->snapshot && wanted == feed->number)
        return 0;
    snapshot = feed_read(feed, wanted, failure);
    if (!snapshot)
        return -EIO;
    snapshot_free(feed->snapshot);
    feed->snapshot = snapshot;
    feed->number = wanted;
    if (!wanted)
        feed->replay_start = snapshot->time - MIN(snapshot->time, snapshot->interval_ns);
    feed->read_ns = now() - start;
    if (wanted + 1 < feed->totals_end || wanted < feed->totals_first)
        clear_totals(feed, wanted < feed->totals_first ? 0 : feed->totals_first);
    return sum_a_slice(feed, failure);
}

uint64_t feed_time_left(const struct feed *feed)
{
    uint64_t time = now();

    if (feed->replay && feed->paused)
        return UINT64_MAX;
    return feed->due_ns - MIN(feed->due_ns, time);
}

bool feed_is_at_end(const struct feed *feed)
{
    return feed->number + 1 == recording_interval_count(feed->source);
}

static int play_next(struct feed *feed, struct failure *failure)
{
    int changed = feed_seek(feed, (long)feed->number + 1, failure);

    feed->paused = changed <= 0;
    return changed < 0 ? changed : 1;
}

/* A pause freezes the screen, not the counting: the kernel's queues must still be emptied. */
static int end_interval(struct feed *feed, struct failure *failure)
{
    struct snapshot *snapshot;
    int got = feed->source->ops->next(feed->source, &snapshot, failure);

    if (got <= 0)
        return got;
    if (feed->paused && feed->snapshot) {
        totals_add(feed->held, snapshot);
        snapshot_free(snapshot);
        return 0;
    }
    if (totals_result(feed->held)->interval_ns) {
        totals_add(feed->totals, totals_result(feed->held));
        totals_clear(feed->held);
    }
    totals_add(feed->totals, snapshot);
    feed->number += feed->snapshot != NULL;
    snapshot_free(feed->snapshot);
    feed->snapshot = snapshot;
    return 1;
}

int feed_tick(struct feed *feed, struct failure *failure)
{
    if (feed_is_summing(feed))
        return sum_a_slice(feed, failure);
    if (feed_time_left(feed))
        return 0;
    /* After a stop, the intervals that were missed aren't made up for. */
    feed->due_ns = MAX(feed->due_ns + feed->interval_ns, now() + feed->interval_ns / 2);
    return feed->replay ? play_next(feed, failure) : end_interval(feed, failure);
}

void feed_set_interval(struct feed *feed, uint64_t interval_ns)
{
    feed->due_ns = MIN(feed->due_ns, now() + interval_ns);
    feed->interval_ns = interval_ns;
}

void feed_toggle_pause(struct feed *feed)
{
    feed->paused = !feed->paused;
}

int feed_toggle_totals(struct feed *feed, struct failure *failure)
{
    feed->shows_totals = !feed->shows_totals;
    return sum_a_slice(feed, failure);
}

int feed_restart_totals(struct feed *feed, struct failure *failure)
{
    clear_totals(feed, feed->number);
    totals_clear(feed->held);
    if (!feed->replay && feed->snapshot)
        totals_add(feed->totals, feed->snapshot);
    return sum_a_slice(feed, failure);
}

struct snapshot feed_shown(const struct feed *feed)
{
    struct snapshot shown;

    if (feed->snapshot && !feed->shows_totals)
        return *feed->snapshot;
    shown = *totals_result(feed->totals);
    shown.profile = feed->totals_profile;
    shown.neighbours = feed->totals_neighbours;
    return shown;
}
