#include "view/tui/timeline.h"

#include <sys/param.h>

#include "metric/ranking.h"
#include "model/profile.h"

/* The first interval is short, so that the screen isn't empty for long. */
#define FIRST_INTERVAL_NS (250 * NS_PER_MS)
/* Past this many rows of totals, the half that used the least CPU is summed as "other". */
#define MAX_ROWS 100000

static uint64_t now(void)
{
    return duration_now(CLOCK_MONOTONIC);
}

static void clear_totals(struct timeline *timeline, size_t first)
{
    rollup_clear(timeline->totals);
    profile_free(timeline->totals_profile);
    timeline->totals_profile = NULL;
    timeline->totals_first = timeline->totals_end = first;
}

static int arrive(struct timeline *timeline, struct failure *failure);

int timeline_open(struct timeline *timeline, struct source *source,
                  const struct tui_options *options, struct failure *failure)
{
    uint64_t first_ns = MIN(options->interval_ns, FIRST_INTERVAL_NS);
    unsigned keys =
        KEY_THREAD | KEY_COMM | KEY_CGROUP | KEY_CONTAINER | KEY_USER | (options->keys & KEY_CPU);

    *timeline = (struct timeline){
        .source = source,
        .replay = source->name,
        .interval_count = source->ops->seek ? source->ops->interval_count(source) : 0,
        .interval_ns = options->interval_ns,
        .due_ns = now() + (source->ops->seek ? options->interval_ns : first_ns),
        .paused = source->ops->seek && !options->count,
        .keys = keys,
        .totals = rollup_new(source->layout, keys),
        .held = rollup_new(source->layout, keys),
    };
    return timeline->replay ? arrive(timeline, failure) : 0;
}

void timeline_close(struct timeline *timeline)
{
    snapshot_free(timeline->snapshot);
    clear_totals(timeline, 0);
    rollup_free(timeline->totals);
    rollup_free(timeline->held);
}

struct snapshot *timeline_read(const struct timeline *timeline, size_t number,
                               struct failure *failure)
{
    struct snapshot *snapshot = NULL;
    int got;

    timeline->source->ops->seek(timeline->source, number);
    got = timeline->source->ops->next(timeline->source, &snapshot, failure);
    if (!got)
        failure_format(failure, false, "%s has lost interval %zu", timeline->replay, number + 1);
    return got > 0 ? snapshot : NULL;
}

static void add_to(const struct timeline *timeline, struct rollup **totals,
                   const struct snapshot *snapshot)
{
    struct ranking ranking;

    rollup_add(*totals, snapshot);
    if (rollup_row_count(*totals) <= MAX_ROWS)
        return;
    struct snapshot kept = *rollup_result(*totals);
    struct rollup *smaller = rollup_new(kept.layout, timeline->keys);

    ranking_make(&ranking, &kept, NULL, MAX_ROWS / 2);
    kept.rows = (struct row **)ranking.rows;
    kept.row_count = ranking.count;
    kept.other = ranking.other;
    rollup_add(smaller, &kept);
    ranking_release(&ranking);
    rollup_free(*totals);
    *totals = smaller;
}

static void add_recorded(struct timeline *timeline, const struct snapshot *snapshot)
{
    add_to(timeline, &timeline->totals, snapshot);
    if (snapshot->profile) {
        if (!timeline->totals_profile)
            timeline->totals_profile = profile_new();
        profile_merge(timeline->totals_profile, snapshot->profile, NULL, NULL);
    }
    timeline->totals_end++;
}

static bool is_summing(const struct timeline *timeline)
{
    return timeline->replay && timeline->shows_totals && timeline->totals_end <= timeline->number;
}

const char *timeline_work(const struct timeline *timeline, double *share)
{
    *share = timeline->prepared;
    if (timeline->replay && timeline->wanted != timeline->number)
        return "seeking";
    *share = (double)(timeline->totals_end - timeline->totals_first) /
             (double)(timeline->number + 1 - timeline->totals_first);
    return is_summing(timeline) ? "summing" : NULL;
}

/* Returns 1 if the interval can be read at once. */
static int prepare(struct timeline *timeline, size_t number, uint64_t deadline,
                   struct failure *failure)
{
    struct source *source = timeline->source;

    return source->ops->prepare(source, number, deadline, &timeline->prepared, failure)
               ?: timeline->prepared >= 1;
}

bool timeline_is_at_hand(const struct timeline *timeline, size_t number)
{
    struct failure none;
    double share;

    return !timeline->source->ops->prepare(timeline->source, number, 0, &share, &none) &&
           share >= 1;
}

/* Returns 1 when the totals are whole. */
static int sum_until(struct timeline *timeline, uint64_t deadline, struct failure *failure)
{
    while (timeline->totals_end < timeline->number) {
        int ready =
            now() < deadline ? prepare(timeline, timeline->totals_end, deadline, failure) : 0;

        if (!ready)
            return 0;
        struct snapshot *earlier =
            ready > 0 ? timeline_read(timeline, timeline->totals_end, failure) : NULL;

        if (!earlier) {
            timeline->shows_totals = false;
            return -EIO;
        }
        add_recorded(timeline, earlier);
        snapshot_free(earlier);
    }
    add_recorded(timeline, timeline->snapshot);
    return 1;
}

static int arrive(struct timeline *timeline, struct failure *failure)
{
    size_t wanted = timeline->wanted;
    uint64_t start = now();
    struct snapshot *snapshot = timeline_read(timeline, wanted, failure);

    if (!snapshot)
        return -EIO;
    snapshot_free(timeline->snapshot);
    timeline->snapshot = snapshot;
    timeline->number = wanted;
    if (!wanted)
        timeline->replay_start = snapshot->time - MIN(snapshot->time, snapshot->interval_ns);
    timeline->read_ns = now() - start;
    if (wanted + 1 < timeline->totals_end || wanted < timeline->totals_first)
        clear_totals(timeline, wanted < timeline->totals_first ? 0 : timeline->totals_first);
    return 1;
}

/* A replay seeks and sums a slice at a time, so that keys are answered on the way through a long
 * recording. It sums only while the totals are shown. */
static int work_a_slice(struct timeline *timeline, struct failure *failure)
{
    uint64_t deadline = now() + TIMELINE_SLICE_NS;
    int changed = 0;

    if (timeline->replay && timeline->wanted != timeline->number) {
        changed = prepare(timeline, timeline->wanted, deadline, failure);
        if (changed > 0)
            changed = arrive(timeline, failure);
        if (changed < 0)
            timeline->wanted = timeline->number;
        if (changed <= 0)
            return changed;
    }
    return is_summing(timeline) ? sum_until(timeline, deadline, failure) ?: changed : changed;
}

int timeline_seek(struct timeline *timeline, long number, struct failure *failure)
{
    timeline->wanted = MIN((size_t)MAX(number, 0), timeline->interval_count - 1);
    return work_a_slice(timeline, failure);
}

uint64_t timeline_time_left(const struct timeline *timeline)
{
    uint64_t time = now();

    if (timeline->replay && timeline->paused)
        return UINT64_MAX;
    return timeline->due_ns - MIN(timeline->due_ns, time);
}

static int play_next(struct timeline *timeline, struct failure *failure)
{
    bool is_last = timeline->number + 1 == timeline->interval_count;
    int changed = timeline_seek(timeline, (long)timeline->number + 1, failure);

    timeline->paused = is_last || changed < 0;
    return changed < 0 ? changed : 1;
}

/* A pause freezes the screen, not the counting: the kernel's queues must still be emptied. */
static int end_interval(struct timeline *timeline, struct failure *failure)
{
    struct snapshot *snapshot;
    int got = timeline->source->ops->next(timeline->source, &snapshot, failure);

    if (got <= 0)
        return got;
    if (timeline->paused && timeline->snapshot) {
        add_to(timeline, &timeline->held, snapshot);
        snapshot_free(snapshot);
        return 0;
    }
    if (rollup_result(timeline->held)->interval_ns) {
        add_to(timeline, &timeline->totals, rollup_result(timeline->held));
        rollup_clear(timeline->held);
    }
    add_to(timeline, &timeline->totals, snapshot);
    timeline->number += timeline->snapshot != NULL;
    snapshot_free(timeline->snapshot);
    timeline->snapshot = snapshot;
    return 1;
}

int timeline_tick(struct timeline *timeline, struct failure *failure)
{
    if (timeline_work(timeline, &(double){0}))
        return work_a_slice(timeline, failure);
    if (timeline_time_left(timeline))
        return 0;
    /* After a stop, the intervals that were missed aren't made up for. */
    timeline->due_ns =
        MAX(timeline->due_ns + timeline->interval_ns, now() + timeline->interval_ns / 2);
    return timeline->replay ? play_next(timeline, failure) : end_interval(timeline, failure);
}

void timeline_set_interval(struct timeline *timeline, uint64_t interval_ns)
{
    timeline->due_ns = MIN(timeline->due_ns, now() + interval_ns);
    timeline->interval_ns = interval_ns;
}

int timeline_toggle_totals(struct timeline *timeline, struct failure *failure)
{
    timeline->shows_totals = !timeline->shows_totals;
    return work_a_slice(timeline, failure) ?: 1;
}

int timeline_restart_totals(struct timeline *timeline, struct failure *failure)
{
    clear_totals(timeline, timeline->number);
    rollup_clear(timeline->held);
    if (!timeline->replay && timeline->snapshot)
        add_to(timeline, &timeline->totals, timeline->snapshot);
    return work_a_slice(timeline, failure) ?: 1;
}

struct snapshot timeline_shown(const struct timeline *timeline)
{
    struct snapshot shown;

    if (timeline->snapshot && (!timeline->shows_totals || is_summing(timeline)))
        return *timeline->snapshot;
    shown = *rollup_result(timeline->totals);
    shown.profile = timeline->totals_profile;
    return shown;
}
