/* The interval on the screen, and how the next interval comes: from the clock when live, and from
 * the keys or the clock in a replay. */
#pragma once

#include "base/duration.h"
#include "metric/rollup.h"
#include "view/tui/tui.h"

/* The longest that reading a recording for totals or history should keep a key waiting. */
#define TIMELINE_SLICE_NS (25 * NS_PER_MS)

struct timeline {
    struct source *source;
    const char *replay;    /* the recording's name; NULL when live */
    size_t interval_count; /* of the recording */
    uint64_t replay_start; /* ns since 1970 */
    uint64_t interval_ns, due_ns;
    bool paused, shows_totals;
    struct snapshot *snapshot; /* NULL until the first interval ends */
    size_t number;             /* of that interval, from 0 */
    size_t wanted;             /* in a replay, the interval that it is on its way to */
    double prepared;           /* how far it has come, from 0 to 1 */
    uint64_t read_ns;          /* how long that interval took to read */
    unsigned keys;             /* of the totals: the finest, to allow any grouping afterwards */
    struct rollup *totals;
    struct rollup *held; /* live: what has happened during the pause */
    /* In a replay, the totals are of the intervals from `totals_first` to before `totals_end`. */
    size_t totals_first, totals_end;
    struct profile *totals_profile;
};

/* An int result is 1 if the screen has something new to show, else 0 or a negative errno. */
int timeline_open(struct timeline *timeline, struct source *source,
                  const struct tui_options *options, struct failure *failure);
void timeline_close(struct timeline *timeline);
/* Until the next interval is due. */
uint64_t timeline_time_left(const struct timeline *timeline);
int timeline_tick(struct timeline *timeline, struct failure *failure);
void timeline_set_interval(struct timeline *timeline, uint64_t interval_ns);
int timeline_toggle_totals(struct timeline *timeline, struct failure *failure);
/* The totals start again with the interval on the screen. */
int timeline_restart_totals(struct timeline *timeline, struct failure *failure);

/* The interval, or the totals once they are whole. Valid until the timeline next changes. */
struct snapshot timeline_shown(const struct timeline *timeline);

/* What timeline_tick has yet to finish, as a word for the screen, or NULL. */
const char *timeline_work(const struct timeline *timeline, double *share);

/* The rest are for a replay. Whether timeline_read would give that interval without a search. */
bool timeline_is_at_hand(const struct timeline *timeline, size_t number);
/* A number past either end means that end. */
int timeline_seek(struct timeline *timeline, long number, struct failure *failure);
/* Any interval, for the caller to free, or NULL if unreadable. */
struct snapshot *timeline_read(const struct timeline *timeline, size_t number,
                               struct failure *failure);
