/* What the neighbour programs and their loader both see. */
#pragma once

#include "bpf/count/shared.h"

#define BLAME_CAPACITY 8192 /* processes and limits in one interval */
#define LIMIT_CAPACITY 256
#define ROLL_CAPACITY 256 /* tasks already queued on one CPU when watching starts */
#define QUEUES 8
#define WAIT_DECADES 7

struct blame {
    __u64 wait_ns, times, longest_ns;
};

/* Of a process under one image and set of cgroups; with a tgid of 0, of a limit's cgroup id. */
struct blame_key {
    __u64 cgroups;
    __u32 tgid, image;
};

struct blame_entry {
    struct blame blame;
    struct task_identity who;
};

/* What needs no name is summed on each CPU, so that CPUs don't contend for it. */
enum nameless {
    NAMELESS_SELF,
    NAMELESS_IDLE,
    NAMELESS_OUTSIDE,
    NAMELESS_UNATTRIBUTED,
    NAMELESS_COUNT,
};

struct wait_sums {
    struct blame nameless[NAMELESS_COUNT];
    __u64 counts[WAIT_DECADES], ns[WAIT_DECADES];
    __u64 longest_ns, lost;
};

/* The targets that wait on one CPU in one task group, which a limit stops all together. */
struct queue {
    __u64 group, cfs_rq;
    __u64 since_ns;     /* the start of what hasn't been blamed yet */
    __u64 limit;        /* the task group that throttles it, as last seen; else 0 */
    __u64 throttled_ns; /* for how long so far */
};

struct wait_cpu {
    __u64 ledgers[QUEUES]; /* see bpf/neighbours/wait_queues.h */
    __u64 running;
    __u64 stretch_ns; /* for which the running task has been in the way, in earlier intervals */
    __u64 owed_ns, span_ns, new_limit; /* of one settling; kept here, the verifier ignores them */
    __u32 watched, parity;
    struct queue queues[QUEUES];
    struct wait_sums sums, ended; /* of this interval and of the last */
};

_Static_assert(sizeof(struct wait_cpu) == 880, "no hidden padding");
