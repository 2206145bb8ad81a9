/* How long a task slept between two moments. The kernel's programs and the loader share this. */
#pragma once

#include <linux/types.h>

enum sleep_state {
    SLEEP_AWAKE,
    SLEEP_PLAIN,
    SLEEP_BLOCKED, /* uninterruptible, as top(1) shows with D */
};

/* A task at one moment: when it left a CPU to sleep, or was woken. */
struct sleep_mark {
    __u64 ns;
    /* By the run queue's clock, on which running and waiting are timed too, so that no part of a
     * switch falls between them. 0 where it isn't known. */
    __u64 clock;
    __u64 busy_ns; /* the task's time so far on a CPU, or waiting for one */
    __u32 sleeps;  /* its voluntary switches so far */
    __u32 state;   /* enum sleep_state, from this moment on */
};

/* Running and waiting are taken off, so this holds even if the kernel hid a switch or a wake-up. */
static inline __attribute__((always_inline)) __u64 sleep_between(const struct sleep_mark *from,
                                                                 const struct sleep_mark *to)
{
    __s64 busy = to->busy_ns - from->busy_ns;
    __s64 passed = from->clock && to->clock ? to->clock - from->clock : to->ns - from->ns;
    __s32 hidden = to->sleeps - from->sleeps - (to->state != SLEEP_AWAKE);

    if (from->state == SLEEP_AWAKE && hidden <= 0)
        return 0;
    passed -= busy > 0 ? busy : 0;
    return passed > 0 ? passed : 0;
}

/* With --off-cpu, this follows an entry's blocks. The sums are since the task's last exec, and the
 * loader takes their differences, so a thread that doesn't run costs the kernel nothing. */
struct sleep_sums {
    __u64 sleep_ns, blocked_ns;
    struct sleep_mark last;
    __u64 check; /* shows the loader a copy that was made in the middle of a change */
};

static inline __attribute__((always_inline)) __u64 sleep_sums_check(const struct sleep_sums *sums)
{
    return sums->sleep_ns + sums->blocked_ns + sums->last.ns + sums->last.busy_ns +
           sums->last.sleeps + sums->last.state;
}
