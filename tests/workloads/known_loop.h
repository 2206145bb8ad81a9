/* A loop whose number of instructions is known, and the kernel's own count of it to compare. */
#pragma once

#include <err.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define LOOP_OF_NINE "1: .rept 7\n nop\n .endr\n dec %0\n jnz 1b"
#elif defined(__aarch64__)
#define LOOP_OF_NINE "1: .rept 7\n nop\n .endr\n sub %0, %0, 1\n cbnz %0, 1b"
#elif defined(__arm__)
#define LOOP_OF_NINE "1: .rept 7\n nop\n .endr\n subs %0, %0, #1\n bne 1b"
#elif defined(__riscv)
#define LOOP_OF_NINE "1: .rept 7\n nop\n .endr\n addi %0, %0, -1\n bnez %0, 1b"
#elif defined(__powerpc64__)
#define LOOP_OF_NINE "1: .rept 7\n nop\n .endr\n addic. %0, %0, -1\n bne 1b"
#elif defined(__mips64)
/* The ninth is in the branch's delay slot. */
#define LOOP_OF_NINE               \
    ".set push\n .set noreorder\n" \
    "1: .rept 6\n nop\n .endr\n daddiu %0, %0, -1\n bnez %0, 1b\n nop\n .set pop"
#endif

static inline void run_nine_instructions(unsigned long times)
{
    __asm__ volatile(LOOP_OF_NINE : "+r"(times) : : "cc");
}

/* Pinned, so that it is never multiplexed. */
static inline int open_user_instructions(pid_t pid, int cpu)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_INSTRUCTIONS,
        .pinned = 1,
        .exclude_kernel = 1,
    };
    int counter = syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (counter < 0)
        err(1, "perf_event_open");
    return counter;
}

static inline unsigned long long read_counter(int counter)
{
    uint64_t count;
    if (read(counter, &count, sizeof(count)) != sizeof(count))
        errx(1, "the reference event has no counter");
    return count;
}
