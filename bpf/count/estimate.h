/* On a CPU that switches too fast to read at every switch, chooses the stretches to measure, that
 * is, to read at both ends. src/collect/count/estimator.c shares out the others' counts. */
#pragma once

#include "bpf/count/counters.h"

#define FAST_SLICE_NS 50000 /* a CPU whose mean slice is shorter is estimated */
#define WINDOW_SWITCHES 256
#define EARNING_SHIFT 16 /* each 65 us of a stretch earns its task a read */
/* 262 us. A longer stretch always ends with a read, which includes the unread stretches before.
 * Their share is only a guess, so the limit is well above the length that earns a read. */
#define LONG_STRETCH_SHIFT 18
#define FREE_READS 16 /* a task's first stretches in an interval are measured */
#define MAX_SAVED_READS 4096
#define SAMPLE_SHIFT 7 /* of its later stretches, one in 128 is measured */
#define SPENT_SLOTS 32768

/* The tasks that have used up their free reads, so that the incoming task needs no hash lookup. A
 * collision only causes an extra read. */
__u32 spent_tasks[SPENT_SLOTS] = {};

static __always_inline __u32 spent_mark(__u32 global_tid, __u32 interval)
{
    return global_tid << 10 | (interval & 1023);
}

static __always_inline void pace_update(struct cpu_state *cpu, __u64 now)
{
    if (++cpu->window_switches < WINDOW_SWITCHES)
        return;
    cpu->fast = now - cpu->window_start_ns < WINDOW_SWITCHES * FAST_SLICE_NS;
    cpu->window_switches = 0;
    cpu->window_start_ns = now;
}

/* Whether a stretch is measured, and why. */
enum choice {
    CHOICE_NONE,
    CHOICE_DUE,
    CHOICE_RANDOM,
};

static __always_inline enum choice stretch_choose(struct cpu_state *cpu, __u64 *random,
                                                  enum owner owner, __u32 global_tid,
                                                  __u32 interval)
{
    if (!cpu->fast || owner == OWNER_STRANGER)
        return CHOICE_DUE;
    if (owner == OWNER_TARGET
            ? spent_tasks[global_tid % SPENT_SLOTS] != spent_mark(global_tid, interval)
            : cpu->accounts[interval & 1][owner % ACCOUNT_COUNT].usage.free_reads_used < FREE_READS)
        return CHOICE_DUE;
    *random = *random * 6364136223846793005ULL + 1442695040888963407ULL;
    return *random >> (64 - SAMPLE_SHIFT) ? CHOICE_NONE : CHOICE_RANDOM;
}

/* Long stretches earn reads, so a task that mostly runs long stays exact. */
static __always_inline void free_reads_update(struct usage_counts *usage, __u64 stretch_ns)
{
    __u64 earned = stretch_ns >> EARNING_SHIFT;
    __s64 used = usage->free_reads_used + (earned ? -earned : usage->free_reads_used < FREE_READS);

    usage->free_reads_used = used < -MAX_SAVED_READS ? -MAX_SAVED_READS : used;
}

static __always_inline void spent_update(struct usage_counts *usage, __u32 global_tid,
                                         __u32 interval)
{
    __u32 *slot = &spent_tasks[global_tid % SPENT_SLOTS];
    __u32 mark = usage->free_reads_used < FREE_READS ? 0 : spent_mark(global_tid, interval);

    if (*slot != mark)
        *slot = mark;
}

static __always_inline struct unread *unread_of(__u64 *block, kind_t *kind)
{
    return (struct unread *)(block + kind->channel_count);
}

static __always_inline void unread_add(__u64 *block, kind_t *kind, __u64 stretch_ns)
{
    unread_of(block, kind)->stretches++;
    unread_of(block, kind)->ns += stretch_ns;
}

/* Due reads cluster around unusual events, such as a migration. So after the first FREE_READS, only
 * the stretches chosen at random enter the sums. */
static __always_inline void measured_stretch_add(__u64 *block, struct cpu_state *cpu, kind_t *kind)
{
    __u64 channels = kind->channel_count;

    if (cpu->measured != CHOICE_RANDOM && unread_of(block, kind)->measured_stretches >= FREE_READS)
        return;
    unread_of(block, kind)->measured_stretches++;
    for (__u64 i = 0; i < channels; i++) {
        block[BLOCK_MEASURED(channels) + i] += cpu->delta[i];
        block[BLOCK_SQUARES(channels) + i] += cpu->delta[i] * cpu->delta[i];
    }
}
