/* Where snapshots come from: the running machine or a recording. Views know only this type. */
#pragma once

#include "base/failure.h"
#include "base/warnings.h"
#include "model/snapshot.h"

#define SAMPLING_UNWIND_BYTES (64 << 20)

enum call_graph {
    CALL_GRAPH_BEST, /* by table where the architecture allows */
    CALL_GRAPH_DWARF,
    CALL_GRAPH_FP,
};

#define SAMPLING_TOPDOWN "topdown"        /* in place of events: those of its level 1 */
#define SAMPLING_MAX_FREQUENCY UINT64_MAX /* as often as the kernel allows */

struct sampling_request {
    const char *event;          /* a list; NULL: cycles, else cpu-clock */
    uint64_t frequency, period; /* at most one of the two is set */
    bool stacks, branches;
    bool sleeps;            /* with their stacks, which `stacks` must ask for too */
    int sleeps_pid;         /* the process whose sleeps are wanted; 0 for every target */
    uint64_t branch_filter; /* PERF_SAMPLE_BRANCH_ bits; 0 for all branches */
    enum call_graph call_graph;
    uint64_t unwind_bytes; /* the cap on unwind tables, or 0 for SAMPLING_UNWIND_BYTES */
};

struct source {
    const struct source_ops *ops;
    const struct layout *layout;
    unsigned keys;            /* enum row_key: what the source keeps apart; see rollup_check_keys */
    int fd;                   /* call `service` when readable; -1 for a recording */
    const char *name;         /* of a recording's file, for messages; NULL when live */
    struct warnings warnings; /* from opening and from `next`, for the caller to show */
};

struct source_ops {
    /* A live source ends its interval at this call, so the caller keeps time. Returns 1 with a
     * snapshot, 0 after a recording's last interval, or a negative errno. The caller frees the
     * snapshot before closing the source. */
    int (*next)(struct source *source, struct snapshot **snapshot, struct failure *failure);
    void (*close)(struct source *source);

    /* Only for a live source. */
    /* Takes what the kernel has queued, without waiting. */
    void (*service)(struct source *source);
    /* Whether all the tasks of -p or -t have ended. */
    bool (*target_ended)(struct source *source);
    /* Who a living process is, even one that hasn't run. The snapshot keeps the strings. */
    bool (*find_process)(struct source *source, int pid, struct snapshot *snapshot,
                         struct identity *who);
    /* Ends any sampling that is running, even if it then fails. */
    int (*start_sampling)(struct source *source, const struct sampling_request *request,
                          struct failure *failure);
    void (*stop_sampling)(struct source *source);
    /* Finds who holds the CPU while the process `pid` waits; with 0, while any target does. */
    int (*start_neighbours)(struct source *source, int pid, struct failure *failure);
    void (*stop_neighbours)(struct source *source);
    /* While its counters are lent, a source counts no events, and its rows say so. */
    void (*lend_counters)(struct source *source, bool lent);
    /* Another source, with level 2 of topdown and the children of `part`, unless that is NULL. It
     * counts the process `pid`; with 0, the same targets. The caller closes it first. */
    int (*open_detail)(struct source *source, struct source **detail, int pid, const char *part,
                       struct failure *failure);

    /* Only for a recording. Intervals are numbered from 0, within the range that was opened. */
    size_t (*interval_count)(const struct source *source);
    /* Does, until a time of CLOCK_MONOTONIC, the work that would make `next` slow for that
     * interval. `share` becomes 1 once none is left. A deadline of 0 only asks. */
    int (*prepare)(struct source *source, size_t interval, uint64_t deadline_ns, double *share,
                   struct failure *failure);
    /* Chooses the interval that `next` gives. Past the last interval, `next` returns 0. */
    void (*seek)(struct source *source, size_t interval);
    /* When an interval ended, in ns since 1970. */
    uint64_t (*interval_time)(const struct source *source, size_t interval);
};
