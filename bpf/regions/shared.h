/* What the programs that count inside one region share with the loader. A region is the inside of a
 * function, or what lies between two probes. A call is one thread's outermost pass through it. */
#pragma once

#include "bpf/count/shared.h"

/* What probes add to a call: its own two, and each other that is hit inside it. */
struct probe_cost {
    __u64 own, inner;
};

/* The loader changes these while it measures the probes' cost, and between intervals. */
struct region_control {
    __u32 side;          /* of the maps that calls are summed in */
    __s32 measuring_pid; /* if not 0, the only process whose calls count */
    __u8 is_between;     /* the end is a probe of its own, and not the function's return */
    __u8 loops_to_start, padding[6];
    struct probe_cost ns[MAX_KINDS], cycles[MAX_KINDS];
    __u64 lost_calls; /* since the programs were loaded */
};

/* Aligned so that no two CPUs write to one cache line. */
struct region_cpu {
    __s64 writers; /* programs that may be adding to the sums; one can be preempted by another */
    struct piece piece;
} __attribute__((aligned(128)));

/* A call in progress, by the address of the task. */
struct call {
    __u64 sp, return_address;
    __u64 start_ns, cgroup;
    __u32 switch_count, padding; /* the task's own, when the counters were last read for it */
    __u64 sleep_ns, blocked_ns;
    __u64 pieces; /* as `shared_pieces` of struct reads, among the region's calls */
    struct totals start, end;
    __u32 hits, depth;
    __u32 switches_seen;
    __u8 is_open;      /* a switch reads the counters for it */
    __u8 missed;       /* a part of it wasn't counted */
    __u8 has_landing;  /* a probe waits where it will return to */
    __u8 is_suspended; /* the switch that took its task off a CPU was seen */
    /* A switch can interrupt the last read, which therefore works on a copy. */
    struct counter_state counters, last_read;
    __u64 blocks[];
};

struct calls_key {
    __u64 id, cgroup; /* a thread's; of lengths, its process's unless rows are by thread */
    __u32 image;
    __u32 bucket; /* of lengths only */
};

#define BUCKET_OF_CYCLES (1U << 31)

/* One thread's calls that ended in one interval. */
struct call_sums {
    struct task_identity who;
    __u64 calls, unfinished, missed, inner_hits;
    __u64 wall_ns, sleep_ns, blocked_ns, longest_ns, most_cycles;
    __u64 pieces;
    struct totals totals;
    __u64 blocks[];
};

/* Calls whose lengths are within a sixteenth of each other. */
struct length_bucket {
    __u64 calls, sum;
};

#define MAX_CALL_SIZE (sizeof(struct call) + MAX_KINDS * BLOCK_WORDS(MAX_CHANNELS) * sizeof(__u64))
