/* bpf_perf_event_read returns an error in the place of a count. */
#pragma once

#include <linux/types.h>

/* 1 or 0. An error is from -4096 to -1, and any other value is a count, even with its top bit set.
 * The empty asm keeps clang from making a branch, which the verifier would follow. */
static inline __attribute__((always_inline)) __u64 read_failed(__u64 value)
{
    __u64 high = (value >> 12) + 1;

    __asm__ volatile("" : "+r"(high));
    return high >> 52;
}
