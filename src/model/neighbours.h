/* A neighbour is whatever kept a target from the CPU while the target was ready to run. */
#pragma once

#include "model/row.h"

/* Waits are sorted by powers of ten: under 10 us, under 100 us, and so on to 1 s or more. */
#define WAIT_BUCKETS 7
#define WAIT_BUCKET_1MS 3 /* the first bucket with waits of 1 ms or more */

enum neighbour_cause {
    CAUSE_TASK,         /* another task ran */
    CAUSE_OUTSIDE,      /* a task that our PID namespace can't see ran */
    CAUSE_SELF,         /* another of the target's own threads ran */
    CAUSE_IDLE,         /* the CPU had to wake from idle */
    CAUSE_CPU_LIMIT,    /* a cgroup above the target had used up its quota */
    CAUSE_UNATTRIBUTED, /* the kernel's table was full, or a switch was hidden */
    CAUSE_OTHER,        /* what a row limit cut */
};

struct neighbour {
    enum neighbour_cause cause;
    /* CAUSE_TASK: process_id, pid, process_comm, the cgroup and its container, less what the keys
     * of a sum leave out. CAUSE_CPU_LIMIT: the cgroup that has the limit, and its container. */
    struct identity who;
    uint64_t wait_ns;    /* once for each of the target's threads that was waiting */
    uint64_t times;      /* how often the neighbour was in the way */
    uint64_t longest_ns; /* of those times */
};

/* The waits that ended, each from becoming ready to running. */
struct waits {
    uint64_t counts[WAIT_BUCKETS];
    uint64_t ns[WAIT_BUCKETS];
    uint64_t longest_ns;
    uint64_t lost; /* waits that weren't followed to their end */
};

struct neighbours {
    struct neighbour **list; /* in no order, until sorted */
    size_t count, capacity;
    struct waits waits;
    unsigned keys;
    struct htab *index;
};

/* Tasks are summed by `keys` (enum row_key): by container, cgroup or name if only such keys are
 * given, and otherwise by process. */
struct neighbours *neighbours_new(unsigned keys);
void neighbours_free(struct neighbours *neighbours);
/* Both copy the strings that they keep. `interval` may be NULL. */
void neighbours_add(struct neighbours *sum, const struct neighbour *neighbour);
void neighbours_merge(struct neighbours *sum, const struct neighbours *interval);
/* Most wait first. */
void neighbours_sort(struct neighbours *neighbours);
/* The sum over the list: the whole that a neighbour's share is part of. */
uint64_t neighbours_wait_ns(const struct neighbours *neighbours);

/* Adds the amounts, without comparing identities. */
void neighbour_accumulate(struct neighbour *sum, const struct neighbour *part);

void waits_add(struct waits *sum, const struct waits *part);
uint64_t waits_ns(const struct waits *waits);
/* The waits in the buckets from `first` on. */
uint64_t waits_count(const struct waits *waits, size_t first);
