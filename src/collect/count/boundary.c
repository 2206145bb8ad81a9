#include "collect/count/boundary.h"

#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"

/* A flush waits for its CPU, which can take 300 us to leave a deep sleep. */
#define MAX_WOKEN_CPUS 8

void boundary_init(struct boundary *boundary, const struct programs *programs)
{
    *boundary = (struct boundary){
        .clock_skew = programs->clock_skew,
        .programs = programs,
        .clock_offsets = memory_new(programs->cpu_count, sizeof(uint64_t)),
        .last_woken = -1,
    };
}

void boundary_release(struct boundary *boundary)
{
    free(boundary->clock_offsets);
}

/* An idle CPU holds only the idle row's counts. Where there are any, a few CPUs are woken for them
 * in each interval, in turn. */
static struct cpuset choose_to_wake(struct boundary *boundary, const struct cpuset *watched)
{
    const struct setup *setup = &boundary->programs->setup;
    struct cpuset chosen = {0};

    if (!boundary->time_ns)
        return *watched; /* for their first read */
    for (int i = 0; setup->count_idle && setup->has_counters && i < MAX_WOKEN_CPUS; i++) {
        int next = cpuset_next(watched, boundary->last_woken + 1);

        boundary->last_woken = next < 0 ? cpuset_next(watched, 0) : next;
        cpuset_add(&chosen, boundary->last_woken);
    }
    return chosen;
}

/* The programs read their clock at `theirs`, while ours went from `before` to `after`. Any delay
 * makes the skew seem lower than it is, so the highest is the best. Outside a time namespace the
 * two clocks are one. */
static void refine_skew(struct boundary *boundary, uint64_t before, uint64_t theirs, uint64_t after)
{
    int64_t skew = before <= theirs && theirs <= after ? 0 : (int64_t)(theirs - after);

    if (skew > boundary->clock_skew)
        boundary->clock_skew = skew;
}

/* The scheduler's clock leaves out stolen time, and on some kernels that of interrupts. So its
 * offset only grows, and a fall means that an earlier reading was late. */
static uint64_t time_to_give(struct boundary *boundary, int cpu, uint64_t interval_ns)
{
    uint64_t offset = boundary->programs->cpus[cpu].clock_offset;
    uint64_t *highest = &boundary->clock_offsets[cpu];
    int64_t left_out = *highest ? (int64_t)(offset - *highest) : 0;

    if (left_out < 0)
        return interval_ns;
    *highest = offset;
    return (uint64_t)left_out < interval_ns ? interval_ns - left_out : interval_ns;
}

/* The old interval lasts until the last CPU has left it, so the clock is read after the flushes. */
int boundary_cross(struct boundary *boundary, const struct cpuset *watched,
                   const struct cpuset *online, struct failure *failure)
{
    const struct programs *programs = boundary->programs;
    struct cpuset to_wake = choose_to_wake(boundary, watched);
    uint64_t before = duration_now(CLOCK_MONOTONIC), last_slice_ns = 0;

    __atomic_add_fetch(&programs->control->interval, 1, __ATOMIC_SEQ_CST);
    boundary->left_asleep = 0;
    cpuset_for_each(cpu, watched) {
        if (!cpuset_has(&to_wake, cpu) && programs_leave_asleep(programs, cpu)) {
            boundary->left_asleep++;
            continue;
        }
        int error = programs_flush(programs, cpu);

        if (error && error != -ENXIO)
            return fail(failure, -error, "can't read the counters of CPU %d: %s", cpu,
                        strerror(-error));

        uint64_t slice_ns = programs_load(&programs->cpus[cpu].slice.start_ns);

        if (slice_ns > last_slice_ns)
            last_slice_ns = slice_ns;
    }

    uint64_t after = duration_now(CLOCK_MONOTONIC);

    refine_skew(boundary, before, last_slice_ns, after);
    boundary->cpu_ns = 0;
    cpuset_for_each(cpu, watched)
        if (cpuset_has(online, cpu))
            boundary->cpu_ns += time_to_give(boundary, cpu, after - boundary->time_ns);
    boundary->time_ns = after;
    return 0;
}
