/* An instruction that does nothing, but that the kernel has to single-step under a probe. */
#pragma once

#if defined(__x86_64__)
#define STEPPED_INSTRUCTION "mov %rax, %rax"
#elif defined(__aarch64__)
#define STEPPED_INSTRUCTION "mov x9, x9"
#else
#define STEPPED_INSTRUCTION "nop"
#endif
