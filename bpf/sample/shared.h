/* What the sampling program shares with the loader. */
#pragma once

#include "bpf/count/shared.h"

#define SAMPLE_FRAMES 255
#define SAMPLE_CHAIN_FRAMES 127 /* the most that the kernel's own walk of one mode gives */
#define MAX_BRANCH_RECORDS 64   /* Arm's BRBE is the deepest */
#define MAX_RANGE_BYTES (1 << 20)
#define KERNEL_START_64 (1ULL << 63) /* on every supported 64-bit architecture */

/* A table is an index of 32-bit slots, then a log of entries, each a key and its value. A slot has
 * the place in the table of the last entry whose key hashed to it, or 0. The log may hold a key
 * twice, as the loader sums entries anyway. */
struct table_shape {
    __u32 slots; /* a power of 2 */
    __u32 bytes; /* of the log */
};

#define TABLE_LOG_START(shape) ((shape).slots * sizeof(__u32))

struct sample_options {
    __u64 kernel_start; /* the lowest of its addresses */
    struct table_shape samples, edges;
    __u8 stacks, branches, no_user, no_kernel, precise;
    /* Linux 5.10 has no cookies, so each event's number is then in a field of its attr that only
     * trace buffers use: aux_watermark. */
    __u8 several_events;
    __u8 some_branches; /* others may have been taken between two records */
};

struct sample_key {
    __u64 thread_id;
    __u32 image, event;
    __u64 hash; /* of the frames */
};

/* How the walk of a stack ended. */
enum stack_end {
    STACK_OPEN,   /* it hasn't yet, or nothing tells how, as with frame pointers alone */
    STACK_WHOLE,  /* at the thread's first function */
    STACK_CUT,    /* at one of our limits */
    STACK_BROKEN, /* at a frame whose caller can't be found */
    STACK_NEEDS_LOADER,
};

/* The sum of one thread's samples with one stack. */
struct sample_value {
    __u64 samples, period, cycles, instructions;
    __u64 first_ns;
    struct task_identity who;
    __u32 depth, kernel_depth; /* no frames if the address is in the excluded mode */
    __u32 end;                 /* enum stack_end */
    __u32 event;               /* which of the sampled events, from 0 */
    __u64 frames[];            /* innermost first */
};

#define SAMPLE_VALUE_SIZE(frames) (sizeof(struct sample_value) + (frames) * sizeof(__u64))
#define SAMPLE_ENTRY_SIZE(frames) (sizeof(struct sample_key) + SAMPLE_VALUE_SIZE(frames))

/* A thread's counters at its last sample. */
struct last_counts {
    __u64 thread, cycles, instructions;
};

/* An edge is a taken branch, or a range: the code that ran between two taken branches. */
struct edge_key {
    __u64 thread_id;
    __u32 image, is_range;
    __u64 from, to;
};

struct edge_value {
    __u64 count, mispredicts, predicted, cycles, timed;
    __u64 first_ns;
};

struct edge_entry {
    struct edge_key key;
    struct edge_value value;
};

/* The kernel's struct perf_branch_entry, whose `spec` older headers lack. */
struct branch_record {
    __u64 from, to;
    __u64 mispredicted : 1, predicted : 1, in_transaction : 1, aborted : 1, cycles : 16, type : 4,
        spec : 2, rest : 38;
};

#define BRANCH_WRONG_PATH 1

/* One sample's branch records. The loop's state is kept here because the verifier doesn't track
 * values in maps, and so checks each iteration only once. */
struct branch_stack {
    volatile __u64 newer_from;                        /* 0 where the chain is broken */
    struct edge_key key;                              /* the caller sets the thread */
    struct branch_record records[MAX_BRANCH_RECORDS]; /* newest first */
};

/* Totals since the program was loaded. */
struct sample_losses {
    __u64 samples, stacks, branches, incomplete, wrong_path, filtered, bad_ranges;
};

/* Each table has two copies, or sides: the program fills one while the loader empties the other. */
struct sample_side {
    __u32 samples, edges; /* bytes in the logs */
};

/* Aligned so that no two CPUs write to one cache line. */
struct sample_cpu {
    __u32 number, zero; /* which tables are this CPU's, from 1; 0 if it has none */
    struct sample_side sides[2];
    struct sample_losses lost;
} __attribute__((aligned(128)));

struct sample_state {
    __u32 side;
    __u32 crowded[2];
};

/* A notice wakes the loader at a process's first sample, to open the process's files while they
 * exist. A PID of 0 only wakes it, as when a table is half full. */
struct sample_notice {
    __u64 time_ns;
    __s32 pid;
    __u32 image; /* a hash that changes at an exec, and when the PID is used again */
};

_Static_assert(sizeof(struct branch_record) == 24, "as the kernel has it");
_Static_assert(sizeof(struct sample_value) == 56 + sizeof(struct task_identity), "no padding");
