/* Each CPU's room for the sample that it is taking. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "bpf/sample/unwind_shared.h"

#define WINDOW_BYTES 2048
#define RECENT_RULES 512

struct recent_rule {
    __u64 key; /* the table's serial number above the offset, or 0 */
    struct unwind_rule rule;
};

struct scratch {
    struct branch_stack branches;
    __u64 address; /* that was sampled */
    struct unwind_walk walk;
    struct unwind_mapping mapping; /* of the walk's last frame */
    __u64 sample[SAMPLE_VALUE_SIZE(SAMPLE_FRAMES) / sizeof(__u64)];
    /* These two spare most calls of helpers, which would be most of a walk's cost. */
    __u64 window_address, window[WINDOW_BYTES / sizeof(__u64)]; /* a part of the task's stack */
    struct recent_rule recent[RECENT_RULES];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

static __always_inline struct scratch *scratch_get(void)
{
    __u32 zero = 0;

    return bpf_map_lookup_elem(&scratches, &zero);
}
