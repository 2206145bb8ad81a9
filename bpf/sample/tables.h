/* Sums samples and branch records. These functions take plain values, so a test can feed them.
 *
 * Each CPU has its own tables and counters, and the kernel never nests two perf_event programs. So
 * nothing here takes a lock, which in an NMI could only be tried, and nothing needs atomics. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "bpf/sample/shared.h"

#define PROCESS_SLOTS 4096

const volatile struct sample_options sample_options = {};
struct sample_state sample_state = {};
__u64 announced[PROCESS_SLOTS] = {}; /* a collision only sends a notice twice */

/* The loader sets their sizes, and reads them through mapped memory. */
struct mapped_array {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct sample_cpu));
} sample_cpus SEC(".maps"), sample_tables SEC(".maps"), edge_tables SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 18); /* a whole number of pages of any size */
} notices SEC(".maps");

/* Where one sample goes. */
struct tables {
    struct sample_cpu *cpu;
    struct sample_side *fill;
    void *samples, *edges;
    __u64 side;
};

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

/* False, with the sample counted as lost, on a CPU that has no tables. */
static __always_inline bool tables_find(struct tables *tables, __u32 cpu)
{
    tables->cpu = bpf_map_lookup_elem(&sample_cpus, &cpu);
    if (!tables->cpu)
        return false;
    tables->side = *(volatile __u32 *)&sample_state.side & 1;
    tables->fill = &tables->cpu->sides[tables->side];
    __u32 place = (tables->cpu->number - 1) * 2 + tables->side;

    tables->samples = bpf_map_lookup_elem(&sample_tables, &place);
    tables->edges = bpf_map_lookup_elem(&edge_tables, &place);
    barrier_var(tables->samples);
    if (!tables->samples || !tables->edges) {
        tables->cpu->lost.samples++;
        return false;
    }
    return true;
}

static __always_inline bool notify(__s32 pid, __u32 image, __u64 now)
{
    struct sample_notice notice = {.time_ns = now, .pid = pid, .image = image};

    return bpf_ringbuf_output(&notices, &notice, sizeof(notice), 0) == 0;
}

static __always_inline void announce(const struct sample_value *sample)
{
    __u64 process = mix(sample->who.process_id, sample->who.image);
    __u64 *slot = &announced[process % PROCESS_SLOTS];

    if (*slot != process && notify(sample->who.pid, process, sample->first_ns))
        *slot = process;
}

/* Has the loader empty the tables early, so that their size needn't depend on the interval. */
static __always_inline void notify_if_crowded(const struct tables *tables)
{
    __u32 *crowded = &sample_state.crowded[tables->side];

    if (*crowded || (tables->fill->samples <= sample_options.samples.bytes / 2 &&
                     tables->fill->edges <= sample_options.edges.bytes / 2))
        return;
    *crowded = true;
    if (!notify(0, 0, 0))
        *crowded = false;
}

static __always_inline bool is_excluded(__u64 address)
{
    return address >= sample_options.kernel_start ? sample_options.no_kernel
                                                  : sample_options.no_user;
}

static __always_inline __u32 *table_slot(void *table, __u64 slots, __u64 hash)
{
    return (__u32 *)table + (hash & (slots - 1));
}

/* NULL past `last`. A table has room for the largest entry after its end, for the verifier. */
static __always_inline void *table_entry(void *table, __u64 place, __u64 last)
{
    /* On RISC-V and MIPS the verifier also wants proof of alignment. */
    place &= -sizeof(__u64);
    barrier_var(place);
    if (place > last)
        return NULL;
    barrier_var(place);
    return table + place;
}

static __always_inline bool sample_add(const struct tables *tables, const struct sample_key *key,
                                       const struct sample_value *sample)
{
    __u64 start = TABLE_LOG_START(sample_options.samples),
          end = start + sample_options.samples.bytes;
    __u32 *slot = table_slot(tables->samples, sample_options.samples.slots,
                             mix(key->hash + key->event, key->thread_id + key->image));
    struct sample_key *entry = table_entry(tables->samples, *slot, end);

    if (*slot && entry &&
        !((entry->hash ^ key->hash) | (entry->thread_id ^ key->thread_id) |
          (entry->image ^ key->image) | (entry->event ^ key->event))) {
        struct sample_value *sum = (struct sample_value *)(entry + 1);

        sum->samples += sample->samples;
        sum->period += sample->period;
        sum->cycles += sample->cycles;
        sum->instructions += sample->instructions;
        return true;
    }
    __u64 place = start + tables->fill->samples, depth = *(volatile __u32 *)&sample->depth;

    entry = table_entry(tables->samples, place, end);
    barrier_var(depth);
    if (!entry || depth > SAMPLE_FRAMES || place + SAMPLE_ENTRY_SIZE(depth) > end) {
        tables->cpu->lost.samples += sample->samples;
        return false;
    }
    *entry = *key;
    bpf_probe_read_kernel(entry + 1, SAMPLE_VALUE_SIZE(depth), sample);
    *slot = place;
    tables->fill->samples += SAMPLE_ENTRY_SIZE(depth);
    return true;
}

static __always_inline struct edge_value *edge_count(const struct tables *tables,
                                                     const struct edge_key *key, __u64 now)
{
    __u64 start = TABLE_LOG_START(sample_options.edges),
          last = start + sample_options.edges.bytes - sizeof(struct edge_entry);
    __u32 *slot = table_slot(tables->edges, sample_options.edges.slots,
                             mix(mix(key->thread_id + key->is_range, key->from), key->to));
    struct edge_entry *entry = table_entry(tables->edges, *slot, last);

    if (!*slot || !entry ||
        (entry->key.from ^ key->from) | (entry->key.to ^ key->to) |
            (entry->key.thread_id ^ key->thread_id) | (entry->key.image ^ key->image) |
            (entry->key.is_range ^ key->is_range)) {
        entry = table_entry(tables->edges, start + tables->fill->edges, last);
        if (!entry) {
            tables->cpu->lost.branches++;
            return NULL;
        }
        *entry = (struct edge_entry){*key, {.first_ns = now}};
        *slot = start + tables->fill->edges;
        tables->fill->edges += sizeof(*entry);
    }
    entry->value.count++;
    return &entry->value;
}

static __always_inline void branch_add(const struct tables *tables, struct branch_stack *stack,
                                       const struct branch_record *record, __u64 now)
{
    stack->key.is_range = false;
    stack->key.from = record->from;
    stack->key.to = record->to;
    struct edge_value *edge = edge_count(tables, &stack->key, now);

    if (!edge)
        return;
    edge->mispredicts += record->mispredicted;
    edge->predicted += record->predicted;
    edge->cycles += record->cycles;
    edge->timed += record->cycles != 0;
}

static __always_inline void range_add(const struct tables *tables, struct branch_stack *stack,
                                      __u64 start, __u64 now)
{
    __u64 end = stack->newer_from;

    if (!end)
        return;
    if (end - start > MAX_RANGE_BYTES) {
        tables->cpu->lost.bad_ranges++;
        return;
    }
    stack->key.is_range = true;
    stack->key.from = start;
    stack->key.to = end;
    edge_count(tables, &stack->key, now);
}

static __always_inline bool record_is_usable(const struct tables *tables,
                                             const struct branch_record *record)
{
    __u64 from = record->from, to = record->to;

    if (!from && !to) /* an empty slot */
        return false;
    if (!from || !to)
        tables->cpu->lost.incomplete++;
    else if (is_excluded(from) || is_excluded(to))
        tables->cpu->lost.filtered++;
    else
        return true;
    return false;
}

static __always_inline void branches_add(const struct tables *tables, struct branch_stack *stack,
                                         __u64 count, __u64 now)
{
    stack->newer_from = 0;
    for (__u64 i = 0; i < MAX_BRANCH_RECORDS && i < count; i++) {
        const struct branch_record *record = &stack->records[i];

        /* This branch was never taken, so the records around it still bound a range. */
        if (record->spec == BRANCH_WRONG_PATH) {
            tables->cpu->lost.wrong_path++;
        } else if (record_is_usable(tables, record)) {
            branch_add(tables, stack, record, now);
            range_add(tables, stack, record->to, now);
            stack->newer_from = sample_options.some_branches ? 0 : record->from;
        } else {
            stack->newer_from = 0;
        }
    }
}
