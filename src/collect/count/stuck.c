#include "collect/count/stuck.h"

#include <stdlib.h>

#include "base/memory.h"

/* A counter's value, and the CPU's cycles and instructions when that value was first seen. */
struct last_move {
    uint64_t value, cycles, instructions;
};

struct stuck_watch {
    const struct programs *programs;
    struct last_move (*moves)[MAX_CHANNELS]; /* by CPU */
};

struct stuck_watch *stuck_watch_new(const struct programs *programs)
{
    struct stuck_watch *watch = memory_new(1, sizeof(*watch));

    watch->programs = programs;
    watch->moves = memory_new(programs->cpu_count, sizeof(*watch->moves));
    return watch;
}

void stuck_watch_free(struct stuck_watch *watch)
{
    if (watch)
        free(watch->moves);
    free(watch);
}

/* A failed read leaves a negative baseline, and a reopened counter starts again from 0. */
static bool stands_still(struct last_move *last, struct last_move now, bool by_instructions)
{
    if (now.value != last->value || now.cycles < last->cycles ||
        now.instructions < last->instructions ||
        (int64_t)(now.value | now.cycles | now.instructions) < 0)
        *last = now;
    return (by_instructions ? now.instructions - last->instructions : now.cycles - last->cycles) >=
           TOPDOWN_STUCK_AFTER_CYCLES;
}

static void forget_reading(struct snapshot *snapshot, size_t reading)
{
    struct row *const sums[] = {snapshot->unattributed, snapshot->outside, snapshot->idle,
                                snapshot->total};

    for (size_t i = 0; i < snapshot->row_count + ARRAY_SIZE(sums); i++) {
        struct row *row = i < ARRAY_SIZE(sums) ? sums[i] : snapshot->rows[i - ARRAY_SIZE(sums)];

        if (row)
            row->readings[reading] =
                (struct reading){.enabled_ns = row->readings[reading].enabled_ns};
    }
}

/* Cycles are the clock of the other counters, and instructions that of cycles. Where cycles are
 * stuck no row gets topdown from pinned counters, so those need no second clock. */
static void check_cpu(struct stuck_watch *watch, int cpu, struct snapshot *snapshot)
{
    const struct cpu_state *state = &watch->programs->cpus[cpu];
    const struct kind_setup *setup = &watch->programs->setup.kinds[state->kind];
    const struct core_kind *kind = &snapshot->layout->kinds[state->kind];
    struct last_move now = {
        .cycles = state->counters.baseline[setup->cycles],
        .instructions = setup->instructions ? state->counters.baseline[setup->instructions] : 0,
    };
    size_t counter = 0;

    for (size_t g = 0; setup->cycles && g < setup->group_count; g++) {
        const struct group_setup *group = &setup->groups[g];

        for (unsigned channel = group->channel + 1; channel <= group->channel + group->count;
             channel++, counter++) {
            bool must_move = channel == setup->cycles || channel == setup->instructions ||
                             topdown_must_move(&kind->topdown, kind->counters[counter].name);

            now.value = state->counters.baseline[channel];
            if (group->mode == GROUP_PINNED && must_move &&
                stands_still(&watch->moves[cpu][channel], now, channel == setup->cycles))
                forget_reading(snapshot, kind->first_reading + counter);
        }
    }
}

void stuck_watch_apply(struct stuck_watch *watch, const struct cpuset *cpus,
                       struct snapshot *snapshot)
{
    cpuset_for_each(cpu, cpus)
        check_cpu(watch, cpu, snapshot);
}
