/* The kernel fields that only the sampling program reads. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

/* What a perf_event program's context really points to. The view that the verifier offers instead
 * starts with the registers, and so differs between architectures. */
struct bpf_perf_event_data_kern {
    void *regs;
    struct perf_sample_data *data;
};

struct perf_sample_data {
    __u64 period;
};

struct pt_regs___x86 {
    unsigned long ip;
};

struct pt_regs___arm64 {
    __u64 pc;
};

struct pt_regs___riscv {
    unsigned long epc;
};

struct pt_regs___powerpc {
    unsigned long nip;
};

struct pt_regs___mips {
    unsigned long cp0_epc;
};

struct task_struct___mapping {
    struct mm_struct *mm;
};

/* A count of the times that the mappings were locked for a change, from Linux 6.4 and in the second
 * form from 6.14. */
struct mm_struct___numbered {
    int mm_lock_seq;
};

struct mm_struct___seqcount {
    struct seqcount {
        unsigned int sequence;
    } mm_lock_seq;
};

/* A count of removals, up to Linux 6.0. */
struct mm_struct___cached {
    __u64 vmacache_seqnum;
};

#pragma clang attribute pop
