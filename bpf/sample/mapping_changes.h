/* Keeps samples from before and after a change of mappings in different sums, as one address may
 * then be in two libraries. A needless split costs only an entry. */
#pragma once

#include "vmlinux/sample.h"
#include "vmlinux/words.h"

#define TRY_CHANGES(type, field)                          \
    if (bpf_core_field_exists(((struct type *)0)->field)) \
    return BPF_CORE_READ((struct type *)mm, field)

/* A number that changes when code is unmapped, and at other times too. */
static __always_inline __u32 mapping_changes(struct task_struct *task)
{
    void *mm = BPF_CORE_READ((struct task_struct___sampled *)task, mm);

    TRY_CHANGES(mm_struct___seqcount, mm_lock_seq.sequence);
    TRY_CHANGES(mm_struct, mm_lock_seq);
    TRY_CHANGES(mm_struct, vmacache_seqnum);
    /* New code is faulted in, though perhaps by another thread. */
    return BPF_CORE_READ(task, min_flt) + BPF_CORE_READ(task, maj_flt);
}
