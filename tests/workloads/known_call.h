/* The system call that tests count, as nothing else makes it. */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void make_known_call(void)
{
    int64_t ignored[2];

    /* On a 32-bit kernel, the tracepoint of that name belongs to the newer call. */
#ifdef SYS_sched_rr_get_interval_time64
    syscall(SYS_sched_rr_get_interval_time64, 0, ignored);
#else
    syscall(SYS_sched_rr_get_interval, 0, ignored);
#endif
}
