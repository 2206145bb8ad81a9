#include "arch/loops.h"

#if defined(__x86_64__)
#include "arch/x86/loops.h"
#elif defined(__aarch64__)
#include "arch/arm64/loops.h"
#elif defined(__arm__)
#include "arch/arm/loops.h"
#elif defined(__riscv)
#include "arch/riscv/loops.h"
#elif defined(__powerpc64__)
#include "arch/powerpc/loops.h"
#elif defined(__mips64)
#include "arch/mips/loops.h"
#else
#include "arch/generic/loops.h"
#endif

const unsigned loops_chain_instructions = CHAIN_INSTRUCTIONS;

void loops_add_in_chain(uint64_t steps)
{
    unsigned long left = steps, sum = 1;

    __asm__ volatile(CHAIN_LOOP : "+r"(left), "+r"(sum) : : CHAIN_CLOBBERS);
}

/* The compiler takes this for a few instructions, so no branch of its own may have to cross it. */
__attribute__((noinline)) void loops_jump_through_lines(void)
{
    __asm__ volatile(".rept 512\n" JUMP_FORWARD "\n .balign 64\n 1:\n .endr");
}
