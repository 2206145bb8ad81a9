/* Sums samples and branch records. These functions take plain values, so a test can feed them.
 *
 * Every key holds a thread, which runs on one CPU at a time, and the kernel never nests two
 * perf_event programs. So entries need no atomics. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "bpf/sample/shared.h"

const volatile struct sample_options sample_options = {};
struct sample_state sample_state = {};

/* The loader sets the sizes that are left open. */
struct sample_table {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(struct sample_key));
    __uint(value_size, SAMPLE_VALUE_SIZE(1));
} samples_0 SEC(".maps"), samples_1 SEC(".maps");

struct edge_table {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(struct edge_key));
    __uint(value_size, sizeof(struct edge_value));
} edges_0 SEC(".maps"), edges_1 SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 18); /* a whole number of pages of any size */
} notices SEC(".maps");

#define count_loss(kind) __sync_fetch_and_add(&sample_state.lost.kind, 1)

static __always_inline __u64 side_in_use(void)
{
    return *(volatile __u32 *)&sample_state.side & 1;
}

static __always_inline bool notify(__s32 pid, __u32 image, __u64 now)
{
    struct sample_notice notice = {.time_ns = now, .pid = pid, .image = image};

    return bpf_ringbuf_output(&notices, &notice, sizeof(notice), 0) == 0;
}

/* Has the loader empty the tables early, so that their size needn't depend on the interval. */
static __always_inline void notify_if_crowded(__u64 side)
{
    struct sample_side *fill = &sample_state.sides[side];

    if (fill->crowded || (fill->samples <= sample_options.sample_capacity / 2 &&
                          fill->edges <= sample_options.edge_capacity / 2))
        return;
    fill->crowded = true;
    if (!notify(0, 0, 0))
        fill->crowded = false;
}

static __always_inline bool is_excluded(__u64 address)
{
    return address >= KERNEL_START ? sample_options.no_kernel : sample_options.no_user;
}

static __always_inline bool sample_add(__u64 side, const struct sample_key *key,
                                       const struct sample_value *sample)
{
    void *table = side ? (void *)&samples_1 : (void *)&samples_0;
    struct sample_value *sum = bpf_map_lookup_elem(table, key);

    if (sum) {
        sum->samples++;
        sum->period += sample->period;
        sum->cycles += sample->cycles;
        sum->instructions += sample->instructions;
        return true;
    }
    if (bpf_map_update_elem(table, key, sample, BPF_NOEXIST)) {
        count_loss(samples);
        return false;
    }
    __sync_fetch_and_add(&sample_state.sides[side].samples, 1);
    return true;
}

static __always_inline struct edge_value *edge_count(__u64 side, const struct edge_key *key,
                                                     __u64 now)
{
    void *table = side ? (void *)&edges_1 : (void *)&edges_0;
    struct edge_value *edge = bpf_map_lookup_elem(table, key);

    if (!edge) {
        struct edge_value blank = {.first_ns = now};

        bpf_map_update_elem(table, key, &blank, BPF_NOEXIST);
        edge = bpf_map_lookup_elem(table, key);
        if (!edge) {
            count_loss(branches);
            return NULL;
        }
        __sync_fetch_and_add(&sample_state.sides[side].edges, 1);
    }
    edge->count++;
    return edge;
}

static __always_inline void branch_add(__u64 side, struct branch_stack *stack,
                                       const struct branch_record *record, __u64 now)
{
    stack->key.is_range = false;
    stack->key.from = record->from;
    stack->key.to = record->to;
    struct edge_value *edge = edge_count(side, &stack->key, now);

    if (!edge)
        return;
    edge->mispredicts += record->mispredicted;
    edge->predicted += record->predicted;
    edge->cycles += record->cycles;
    edge->timed += record->cycles != 0;
}

static __always_inline void range_add(__u64 side, struct branch_stack *stack, __u64 start,
                                      __u64 now)
{
    __u64 end = stack->newer_from;

    if (!end)
        return;
    if (end - start > MAX_RANGE_BYTES) {
        count_loss(bad_ranges);
        return;
    }
    stack->key.is_range = true;
    stack->key.from = start;
    stack->key.to = end;
    edge_count(side, &stack->key, now);
}

static __always_inline bool record_is_usable(const struct branch_record *record)
{
    __u64 from = record->from, to = record->to;

    if (!from && !to) /* an empty slot */
        return false;
    if (!from || !to)
        count_loss(incomplete);
    else if (is_excluded(from) || is_excluded(to))
        count_loss(filtered);
    else
        return true;
    return false;
}

static __always_inline void branches_add(__u64 side, struct branch_stack *stack, __u64 count,
                                         __u64 now)
{
    stack->newer_from = 0;
    for (__u64 i = 0; i < MAX_BRANCH_RECORDS && i < count; i++) {
        const struct branch_record *record = &stack->records[i];

        /* This branch was never taken, so the records around it still bound a range. */
        if (record->spec == BRANCH_WRONG_PATH) {
            count_loss(wrong_path);
        } else if (record_is_usable(record)) {
            branch_add(side, stack, record, now);
            range_add(side, stack, record->to, now);
            stack->newer_from = record->from;
        } else {
            stack->newer_from = 0;
        }
    }
}
