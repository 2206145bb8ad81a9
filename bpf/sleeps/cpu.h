/* What the programs for sleeps keep for each CPU. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "bpf/sleeps/shared.h"

#define KERNEL_STACK_WORDS (SAMPLE_VALUE_SIZE(SAMPLE_CHAIN_FRAMES) / sizeof(__u64))

struct cpu_context {
    __u8 in_timer, in_handler, is_sending;
    __u8 softirq; /* its number plus 1, or 0 */
};

struct sleep_cpu {
    struct cpu_context context;
    __u32 scratch_is_busy;                  /* with a system call's end, which can be preempted */
    __u64 budget_ns[2];                     /* for plain sleeps, and for blocked ones */
    __u64 kernel_stack[KERNEL_STACK_WORDS]; /* only with interrupts off */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct sleep_cpu);
} sleep_cpus SEC(".maps");

volatile struct sleep_control sleep_control = {};

static __always_inline struct sleep_cpu *sleep_cpu_get(void)
{
    __u32 zero = 0;

    return bpf_map_lookup_elem(&sleep_cpus, &zero);
}
