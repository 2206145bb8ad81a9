/* Arithmetic that the JITs of 32-bit kernels can't compile. Only such a kernel keeps the slow
 * branches: the verifier drops them elsewhere. */
#pragma once

#include "vmlinux/words.h"

/* `divisor` is below 2^63. Long division, with masks for branches, which the verifier would have
 * to follow one by one. */
static __always_inline __u64 quotient(__u64 dividend, __u64 divisor)
{
    __u64 rest = 0;

    if (!IS_NARROW)
        return dividend / divisor;
    if (!divisor)
        return 0;
#pragma clang loop unroll(disable)
    for (int bit = 0; bit < 64; bit++) {
        rest = (rest << 1 | dividend >> 63) - divisor;
        __u64 too_small = (__s64)rest >> 63;

        asm volatile("" : "+r"(too_small));
        rest += divisor & too_small;
        dividend = dividend << 1 | (too_small + 1);
    }
    return dividend;
}
