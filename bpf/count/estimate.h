/* On a CPU that switches too fast to read at every switch, chooses the stretches to measure, that
 * is, to read at both ends. src/collect/count/estimator.c shares out the others' counts. */
#pragma once

#include "bpf/count/counters.h"

#define FAST_SLICE_NS 50000 /* a CPU whose mean slice is shorter is estimated */
#define PACE_SWITCHES 256
#define EARNING_SHIFT 16 /* each 65 us of a stretch earns its task a read */
/* A longer stretch always ends with a read, which includes the unread stretches before. Their share
 * is only a guess, so the limit is well above the length that earns a read. */
#define LONG_STRETCH_NS 262144
#define FREE_READS 16 /* a task's first stretches in an interval are measured */
#define MAX_SAVED_READS 4096
#define GAP_BITS 8 /* 0 to 255 stretches go unread between two that are measured at random */

/* Whether a stretch is measured, and why. */
enum choice {
    CHOICE_NONE,
    CHOICE_DUE,
    CHOICE_RANDOM,
};

static __always_inline void pace_update(struct cpu_state *cpu, __u64 now)
{
    __u64 switches = cpu->statistics.switches - cpu->pace_start_switch;

    if (switches < PACE_SWITCHES)
        return;
    cpu->fast = now - cpu->pace_start_ns < switches * FAST_SLICE_NS;
    cpu->pace_start_switch = cpu->statistics.switches;
    cpu->pace_start_ns = now;
}

static __always_inline enum choice stretch_choose(struct cpu_state *cpu, bool spent)
{
    if (!cpu->fast || !spent)
        return CHOICE_DUE;
    if (cpu->skips_left)
        return CHOICE_NONE;
    cpu->random = cpu->random * 6364136223846793005ULL + 1442695040888963407ULL;
    cpu->skips_left = cpu->random >> (64 - GAP_BITS);
    return CHOICE_RANDOM;
}

/* Long stretches earn reads, so a task that mostly runs long stays exact. */
static __always_inline void free_reads_update(struct reads *reads, __u64 stretch_ns)
{
    __u64 earned = stretch_ns >> EARNING_SHIFT;
    __s64 used = reads->free_used + (earned ? -earned : reads->free_used < FREE_READS);

    reads->free_used = used < -MAX_SAVED_READS ? -MAX_SAVED_READS : used;
    if (used >= FREE_READS)
        reads->were_skipped = true;
}

static __always_inline struct unread *unread_of(__u64 *block, kind_t *kind)
{
    return (struct unread *)(block + kind->channel_count);
}

/* Due reads cluster around unusual events, such as a migration. So after the first FREE_READS, only
 * the stretches chosen at random enter the sums. */
static __always_inline void measured_stretch_add(__u64 *block, struct cpu_state *cpu, kind_t *kind,
                                                 __u64 slices, __u64 ns)
{
    struct unread *unread = unread_of(block, kind);
    __u64 channels = kind->channel_count;

    if (cpu->measured != CHOICE_RANDOM && unread->measured_slices >= FREE_READS)
        return;
    unread->measured_slices += slices;
    unread->measured_ns += ns;
    for (__u64 i = 0; i < channels; i++) {
        block[BLOCK_MEASURED(channels) + i] += cpu->counters.delta[i];
        block[BLOCK_SQUARES(channels) + i] +=
            quotient(cpu->counters.delta[i] * cpu->counters.delta[i], slices);
    }
}
