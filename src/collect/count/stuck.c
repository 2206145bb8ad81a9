#include "collect/count/stuck.h"

#include <stdlib.h>

#include "base/memory.h"

/* A counter's value, and the CPU's cycles when that value was first seen. */
struct last_move {
    uint64_t value, cycles;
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
static bool stands_still(struct last_move *last, uint64_t value, uint64_t cycles)
{
    if (value != last->value || cycles < last->cycles || (int64_t)(value | cycles) < 0)
        *last = (struct last_move){value, cycles};
    return cycles - last->cycles >= TOPDOWN_STUCK_AFTER_CYCLES;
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

static void check_cpu(struct stuck_watch *watch, int cpu, struct snapshot *snapshot)
{
    const struct cpu_state *state = &watch->programs->cpus[cpu];
    const struct kind_setup *setup = &watch->programs->setup.kinds[state->kind];
    const struct core_kind *kind = &snapshot->layout->kinds[state->kind];
    size_t counter = 0;

    for (size_t g = 0; setup->cycles && g < setup->group_count; g++) {
        const struct group_setup *group = &setup->groups[g];

        for (unsigned channel = group->channel + 1; channel <= group->channel + group->count;
             channel++, counter++)
            if (group->mode == GROUP_PINNED &&
                topdown_must_move(&kind->topdown, kind->counters[counter].name) &&
                stands_still(&watch->moves[cpu][channel], state->baseline[channel],
                             state->baseline[setup->cycles]))
                forget_reading(snapshot, kind->first_reading + counter);
    }
}

void stuck_watch_apply(struct stuck_watch *watch, const struct cpuset *cpus,
                       struct snapshot *snapshot)
{
    cpuset_for_each(cpu, cpus)
        check_cpu(watch, cpu, snapshot);
}
