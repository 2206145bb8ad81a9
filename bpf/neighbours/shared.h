/* What the neighbour programs share with the loader. A "blame" is waiting charged to one cause. */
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

/* A process, under one image and set of cgroups. If tgid is 0, `cgroups` is a limit's cgroup id. */
struct blame_key {
    __u64 cgroups;
    __u32 tgid, image;
};

struct blame_entry {
    struct blame blame;
    struct task_identity who;
};

/* Causes that need no name are summed on each CPU, so that CPUs don't contend for them. */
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

/* The targets of one scheduler group that wait on one CPU. A limit stops them all together. */
struct queue {
    __u64 group, cfs_rq;
    __u64 since_ns;     /* the start of what hasn't been blamed yet */
    __u64 limit;        /* the group whose limit throttles the queue, or 0 */
    __u64 throttled_ns; /* how long the queue has been throttled */
};

struct wait_cpu {
    __u64 ledgers[QUEUES]; /* see bpf/neighbours/wait_queues.h */
    __u64 running;
    __u64 stretch_ns; /* how long the running task was in the way in earlier intervals */
    __u64 owed_ns, span_ns, new_limit; /* settle()'s locals, here to spare the verifier */
    __u32 watched, parity;
    struct queue queues[QUEUES];
    struct wait_sums sums, ended; /* this interval's, and the previous interval's */
};

_Static_assert(sizeof(struct wait_cpu) == 880, "no hidden padding");
