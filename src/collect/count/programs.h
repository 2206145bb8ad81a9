/* The counting programs in the kernel: loading them, and the loader's side of their maps. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/count/shared.h"
#include "collect/options.h"

#define NOT_SUPPORTED_BY_JIT 524 /* the kernel's own ENOTSUPP, from loading a program */
#define USE_INTERPRETER "turn the JIT off, with 'sysctl net.core.bpf_jit_enable=0'"

bool programs_kernel_is_narrow(void); /* 32-bit */
/* Direct loads need the kernel's own BTF, and words that are as wide in the kernel as in BPF. */
bool programs_may_follow_pointers(void);

struct programs {
    struct count_bpf *skeleton;
    struct bpf_link *links[12];
    struct bpf_object_open_opts open_options;
    struct setup setup; /* as loaded */
    struct control *control;
    struct cpu_state *cpus; /* one per possible CPU */
    int cpu_count;
    bool direct;
    int64_t clock_skew; /* the programs' clock less ours, which a time namespace shifts */
    /* The skeleton owns these descriptors. */
    int events_map, entries_map, ring_map, initial_pids_map, cgroups_map;
};

/* Loads and attaches the best form of the programs that this kernel takes. No CPU is watched yet.
 * `initial_targets_capacity` is the size of `initial_pids_map`. */
int programs_open(struct programs **programs, const struct setup *setup,
                  const struct live_options *options, size_t initial_targets_capacity,
                  struct failure *failure);
void programs_close(struct programs *programs);

/* Ends the slice in progress on `cpu`. Returns -ENXIO if the CPU is offline. */
int programs_flush(const struct programs *programs, int cpu);
/* Whether `cpu` has been idle since its counters were last read. If so it needs no flush. */
bool programs_leave_asleep(const struct programs *programs, int cpu);
/* Brings the totals of an announced entry up to date. */
void programs_settle(const struct programs *programs, const struct ran_record *ran);
/* See bpf/count/census.h. False if it fails, as it does without direct loads. */
bool programs_take_census(const struct programs *programs);
/* Puts a RECORD_MARK in the ring. Returns 1 if there is no room. */
int programs_mark_ring(const struct programs *programs);
/* Makes `object` use the counting programs' maps in place of its own maps of the same names. */
int programs_share_maps(const struct programs *programs, struct bpf_object *object);
uint64_t programs_kernel_bytes(const struct programs *programs);

/* For 64 bits of mapped memory, where a 32-bit CPU may have no atomic access. */
static inline __u64 programs_load(const volatile __u64 *word)
{
    __u64 value;

    do {
        value = *word;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
    } while (value != *word);
    return value;
}

static inline void programs_store(volatile __u64 *word, __u64 value)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    *word = value;
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
