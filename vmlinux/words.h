/* A pointer or a long has 8 bytes in a BPF program, but only 4 in a 32-bit kernel. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* A constant by the time that the verifier sees it. */
#define WORD_SIZE bpf_core_field_size(((struct task_struct *)0)->nvcsw)
#define IS_NARROW (WORD_SIZE == sizeof(__u32))

#define POINTER_TYPE_CLASS 5
#define IS_WORD(value)                                                                      \
    (__builtin_classify_type(value) == POINTER_TYPE_CLASS || _Generic((value), long         \
                                                                      : true, unsigned long \
                                                                      : true, default       \
                                                                      : false))

/* BPF_CORE_READ is made of this, and libbpf's own would read 8 bytes of a word. The kernel is
 * little-endian, so a narrow one goes in the first half. */
#undef bpf_core_read
#define bpf_core_read(to, size, from)                                               \
    ({                                                                              \
        if (IS_WORD(*(from)))                                                       \
            __builtin_memset((void *)(to), 0, size);                                \
        bpf_probe_read_kernel((void *)(to), IS_WORD(*(from)) ? WORD_SIZE : (size),  \
                              (const void *)__builtin_preserve_access_index(from)); \
    })

static __always_inline void *kernel_pointer_at(void *array, __u64 index)
{
    void *pointer = NULL;

    bpf_probe_read_kernel(&pointer, WORD_SIZE, array + index * WORD_SIZE);
    return pointer;
}

/* The helper extends a 32-bit address by its sign, and a tracepoint's arguments by zeros. */
static __always_inline struct task_struct *current_task(void)
{
    __u64 task = bpf_get_current_task();

    return (struct task_struct *)(IS_NARROW ? (__u32)task : task);
}
