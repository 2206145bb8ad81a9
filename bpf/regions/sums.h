/* Adds calls that have ended to the interval's sums. Intervals alternate between two sides. */
#pragma once

#include "bpf/count/counters.h"
#include "bpf/count/identity.h"
#include "bpf/count/totals.h"
#include "bpf/regions/shared.h"

#define BUCKET_BITS 4

const volatile __u64 blank[MAX_CALL_SIZE / sizeof(__u64)] = {};
volatile struct region_control region = {};

/* The loader sets their sizes. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(struct calls_key));
    __uint(value_size, sizeof(struct call_sums));
} sums_even SEC(".maps"), sums_odd SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(struct calls_key));
    __uint(value_size, sizeof(struct length_bucket));
} lengths_even SEC(".maps"), lengths_odd SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct region_cpu));
} region_cpus SEC(".maps");

static __always_inline struct region_cpu *region_cpu_get(void)
{
    __u32 number = bpf_get_smp_processor_id();

    return bpf_map_lookup_elem(&region_cpus, &number);
}

/* Zeroed if it is new. NULL if the map is full. */
static __always_inline void *find_or_add(void *map, const struct calls_key *key)
{
    void *value = bpf_map_lookup_elem(map, key);

    if (value)
        return value;
    bpf_map_update_elem(map, key, (const void *)blank, BPF_NOEXIST);
    return bpf_map_lookup_elem(map, key);
}

/* Without branches, each of which would double the verifier's work on what follows. */
static __always_inline __u32 bucket_of(__u64 length)
{
    __u64 shift = 0;

    for (__u64 step = 32; step; step /= 2) {
        __u64 above = length >> BUCKET_BITS >> shift >> step;

        barrier_var(above);
        shift += (-above >> 63) * step;
    }
    return (shift << BUCKET_BITS) + (length >> shift);
}

static __always_inline void length_add(void *lengths, struct calls_key *key, __u32 series,
                                       __u64 length)
{
    key->bucket = series | bucket_of(length);
    struct length_bucket *bucket = find_or_add(lengths, key);

    if (!bucket)
        return;
    __sync_fetch_and_add(&bucket->calls, 1);
    __sync_fetch_and_add(&bucket->sum, length);
}

static __always_inline __u64 less_probes(__u64 amount, const volatile struct probe_cost *cost,
                                         __u64 inner_hits)
{
    __s64 rest = amount - cost->own - inner_hits * cost->inner;

    return rest & ~(rest >> 63);
}

/* 0 unless they were counted throughout. */
static __always_inline __u64 call_cycles(const struct call *call)
{
    __u64 cycles = 0, unseen = call->missed;

    for (__u32 k = 0; k < setup.kind_count; k++) {
        kind_t *kind = &setup.kinds[k];
        const __u64 *block = call->blocks + kind->block;

        cycles += kind->cycles ? block[kind->cycles] : 0;
        unseen |= block[CHANNEL_ENABLED] - (kind->cycles ? block[kind->cycles_time] : 0);
    }
    return unseen ? 0 : cycles;
}

static __always_inline void sums_add_call(struct call_sums *sums, const struct call *call,
                                          __u64 wall_ns)
{
    sums->calls++;
    sums->missed += call->missed;
    sums->inner_hits += call->hits;
    sums->wall_ns += wall_ns;
    sums->sleep_ns += call->sleep_ns;
    sums->blocked_ns += call->blocked_ns;
    sums->pieces += call->pieces;
    totals_add_change(&sums->totals, &call->start, &call->end);
    sums->totals.cpu = call->end.cpu;
    sums->totals.uid = call->end.uid;
    for (__u32 i = 0; i < setup.block_words; i++)
        sums->blocks[i] += call->blocks[i];
}

static __always_inline void lengths_add_call(void *lengths, struct calls_key *key,
                                             struct call_sums *sums, const struct call *call,
                                             __u64 wall_ns, __u64 kind)
{
    __u64 ns = less_probes(wall_ns, &region.ns[kind], call->hits), cycles = call_cycles(call);

    if (!setup.rows_by_thread)
        key->id = sums->who.process_id;
    length_add(lengths, key, 0, ns);
    if (ns > sums->longest_ns)
        sums->longest_ns = ns;
    if (!cycles)
        return;
    cycles = less_probes(cycles, &region.cycles[kind], call->hits);
    length_add(lengths, key, BUCKET_OF_CYCLES, cycles);
    if (cycles > sums->most_cycles)
        sums->most_cycles = cycles;
}

/* `end_ns` is 0 for a call whose end wasn't seen. `kind` is that of the CPU. */
static __always_inline void call_add_to_sums(const struct call *call, struct task_struct *task,
                                             __u64 end_ns, __u64 kind)
{
    struct region_cpu *cpu = region_cpu_get();
    struct control *control = control_get();
    struct calls_key key = {
        .id = lasting_id(BPF_CORE_READ(task, start_time), BPF_CORE_READ(task, pid)),
        .cgroup = call->cgroup,
        .image = BPF_CORE_READ(task, self_exec_id),
    };

    if (!cpu || !control)
        return;
    __sync_fetch_and_add(&cpu->writers, 1);
    bool is_odd = region.side;
    struct call_sums *sums = is_odd ? find_or_add(&sums_odd, &key) : find_or_add(&sums_even, &key);

    if (sums && !sums->who.thread_id)
        identity_read(&sums->who, control, task);
    if (!sums) {
        __sync_fetch_and_add(&region.lost_calls, 1);
    } else if (!end_ns) {
        sums->unfinished++;
    } else {
        sums_add_call(sums, call, end_ns - call->start_ns);
        lengths_add_call(is_odd ? (void *)&lengths_odd : (void *)&lengths_even, &key, sums, call,
                         end_ns - call->start_ns, kind % MAX_KINDS);
    }
    __sync_fetch_and_add(&cpu->writers, -1);
}
