/* The kernel fields that only the programs which take stacks and registers read. */
#pragma once

#include <linux/types.h>

#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

/* What a perf_event program's context really points to. The view that the verifier offers instead
 * starts with the registers, and so differs between architectures. */
struct bpf_perf_event_data_kern {
    void *regs;
    struct perf_sample_data *data;
    struct perf_event *event;
};

struct perf_event {
    struct perf_event_attr___tagged {
        __u32 aux_watermark;
    } attr;
};

struct perf_sample_data {
    __u64 period;
};

/* Each type here costs libbpf a search of all the kernel's, so fields that never exist together
 * share one. */
struct pt_regs {
    unsigned long sp;
    unsigned long ip, bp, ax, bx, di; /* x86 */
    __u64 pc, regs[31];               /* arm64 */
    unsigned long epc, s0, ra;        /* RISC-V */
    unsigned long nip, link, gpr[32]; /* POWER */
    unsigned long cp0_epc;            /* MIPS */
    unsigned long uregs[18];          /* Arm */
};

struct task_struct___sampled {
    void *stack;
    struct mm_struct *mm;
    unsigned int flags;
};

struct mm_struct {
    unsigned long start_code, start_stack;
    __u64 vmacache_seqnum; /* a count of removals, up to Linux 6.0 */
    int mm_lock_seq;       /* of the times that the mappings were locked for a change, from 6.4 */
};

/* The same from Linux 6.14. */
struct mm_struct___seqcount {
    struct seqcount {
        unsigned int sequence;
    } mm_lock_seq;
};

#pragma clang attribute pop
