/* The maps of the counting programs. The loader sets the sizes left open here, and lends the maps
 * to other BPF objects through counting_share(). */
#pragma once

#include "vmlinux/words.h"

#include "bpf/count/shared.h"

const volatile struct setup setup = {};

#ifndef LEAN
#define LEAN 0
#endif
#define TRACKS_CGROUPS (!LEAN && setup.track_cgroups)
#define IN_NESTED_NAMESPACE (!LEAN && setup.nested_namespace)
#define ESTIMATES (!LEAN && setup.estimate)

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct control);
} control_map SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct cpu_state));
} cpu_states SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} counter_events SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(struct task_entry));
} task_entries SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} task_ring SEC(".maps");

/* The targets that existed before the run, by PID or TID in the loader's namespace. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u8));
} initial_pids SEC(".maps");

/* An enum target_mark byte for every possible TID, so that no target is lost to a full map. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u64));
} target_marks SEC(".maps");

/* The cgroups whose paths were sent to the loader, and whether each is within the target. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(__u8));
} known_cgroups SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct command_record));
} command_scratch SEC(".maps");

/* A tp_btf program may follow kernel pointers itself, which is several times cheaper than a helper
 * call. `direct` is a constant in each program. The copy keeps CO-RE out of `pointer` itself. */
#define FIELD(direct, pointer, field)                                            \
    ({                                                                           \
        typeof(pointer) kernel_pointer = (pointer);                              \
        (direct) ? kernel_pointer->field : BPF_CORE_READ(kernel_pointer, field); \
    })

/* Given a test in C, clang may spill the value first and index by that copy, whose bound older
 * verifiers don't know. */
#define CLAMP_FOR_VERIFIER(value, most) \
    asm volatile("if %0 <= %1 goto +1\n%0 = %1" : "+r"(value) : "i"(most))

static __always_inline struct control *control_get(void)
{
    __u32 key = 0;

    return bpf_map_lookup_elem(&control_map, &key);
}

static __always_inline struct cpu_state *cpu_state_get(__u32 cpu)
{
    return bpf_map_lookup_elem(&cpu_states, &cpu);
}

static __always_inline struct task_entry *entry_find(__u64 task)
{
    return bpf_map_lookup_elem(&task_entries, &task);
}

/* Waking the loader causes switches, so the loader sleeps until the ring is a quarter full. */
static __always_inline __u64 ring_wakeup_flags(void)
{
    return bpf_ringbuf_query(&task_ring, BPF_RB_AVAIL_DATA) > setup.ring_size / 4
               ? BPF_RB_FORCE_WAKEUP
               : BPF_RB_NO_WAKEUP;
}
