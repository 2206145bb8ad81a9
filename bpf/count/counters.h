/* Reads this CPU's counters into a state's `delta`. A baseline, the value at the last read, belongs
 * to the CPU and not to a task, so no value from one CPU is ever subtracted from another's. */
#pragma once

#include "bpf/count/maps.h"
#include "bpf/count/narrow.h"
#include "bpf/count/read_error.h"

typedef const volatile struct kind_setup kind_t;

/* The comparisons make the kind a constant to the verifier, and with it every loop's bounds. */
static __always_inline kind_t *kind_of(struct cpu_state *cpu)
{
    kind_t *kind = &setup.kinds[0];

    for (__u32 i = 1; i < setup.kind_count; i++) {
        if (cpu->kind == i)
            kind = &setup.kinds[i];
        barrier_var(kind);
    }
    return kind;
}

/* Returns read_failed(). */
static __always_inline __u64 channel_advance(struct counter_state *state, __u64 channel,
                                             __u64 value)
{
    state->delta[channel] = value - state->baseline[channel];
    state->baseline[channel] = value;
    return read_failed(value);
}

/* perf's clock differs from the programs', so a group that ran throughout gets exactly the time
 * since the last read. perf's times stop while a group is off, so the loader flags such changes. */
static __always_inline __u64 leader_read_timed(struct counter_state *state, __u32 first_event,
                                               __u64 group, __u64 channel)
{
    struct bpf_perf_event_value value;
    long error = bpf_perf_event_read_value(&counter_events, (__u32)(first_event + channel + 1),
                                           &value, sizeof(value));
    __u64 enabled = value.enabled - state->baseline_enabled[group];

    state->baseline_enabled[group] = value.enabled;
    channel_advance(state, channel, value.running);
    channel_advance(state, channel + 1, value.counter);
    if (enabled && state->delta[channel] == enabled &&
        !(state->changing_groups | state->changed_groups))
        state->delta[channel] = state->delta[CHANNEL_ENABLED];
    return read_failed((__s32)error);
}

static __always_inline void group_square(struct counter_state *state, kind_t *kind, __u64 group)
{
    __u64 channel = kind->groups[group].channel, count = kind->groups[group].count;
    __u64 squares = kind->groups[group].squares, running = state->delta[channel] | 1;

    for (__u64 i = 0; i < count; i++) {
        __u64 delta = state->delta[channel + 1 + i];

        state->delta[squares + i] = quotient(delta << (SQUARES_SHIFT + 8), running) * delta >> 8;
    }
}

static __always_inline void group_read(struct counter_state *state, __u32 first_event, kind_t *kind,
                                       __u64 group)
{
    __u64 channel = kind->groups[group].channel, last = channel + kind->groups[group].count;
    __u64 next = channel + 1, failed = 0;

    if (kind->groups[group].mode == GROUP_PINNED)
        state->delta[channel] = state->delta[CHANNEL_ENABLED];
    else if (kind->groups[group].mode == GROUP_CLOCKED)
        next = channel;
    else
        failed = leader_read_timed(state, first_event, group, next++ - 1);

    for (; next <= last; next++)
        failed |= channel_advance(
            state, next, bpf_perf_event_read(&counter_events, (__u32)(first_event + next)));

    if (state->failed[group] | failed) {
        state->failed[group] = failed;
        for (next = channel; next <= last; next++)
            *(volatile __u64 *)&state->delta[next] = 0;
    }
    if (kind->groups[group].mode != GROUP_PINNED)
        group_square(state, kind, group);
}

static __always_inline void counters_read(struct counter_state *state, __u32 cpu_number,
                                          kind_t *kind, __u64 now)
{
    state->delta[CHANNEL_ENABLED] = now - state->read_ns;
    state->read_ns = now;
    for (__u64 group = 0; group < kind->group_count; group++)
        group_read(state, cpu_number * setup.event_stride, kind, group);
    if (setup.rotates)
        state->changed_groups = state->changing_groups;
}

/* The first read in a while is slow, which would cost a short stretch a few percent of its cycles.
 * So this makes a read and discards it. Returns the time afterwards. */
static __always_inline __u64 counters_warm(__u32 cpu_number, kind_t *kind)
{
    bpf_perf_event_read(&counter_events,
                        cpu_number * setup.event_stride + kind->groups[0].channel + 1);
    return bpf_ktime_get_ns();
}

static __always_inline void counters_add(__u64 *block, struct counter_state *state, kind_t *kind)
{
    __u64 channels = kind->channel_count;

    for (__u64 i = 0; i < channels; i++)
        block[i] += state->delta[i];
}
