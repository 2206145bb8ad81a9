/* What the programs that sum sleeps by stack share with the loader. */
#pragma once

#include "bpf/sample/unwind_shared.h"

/* A sleep whose stack wasn't taken at its start is kept if it is this long. A shorter one is kept
 * in proportion to its length, and then stands for this much time. */
#define LONG_SLEEP_NS 200000

/* A stack is sent once, as a struct sample_value with this `event` and its ID as the `period`. */
#define EVENT_OF_SLEEP 0xffffffff
#define STACK_UNKNOWN 0
#define STACK_ABSENT 1 /* as a kernel thread's user stack is */

enum woken_by {
    WOKEN_UNSEEN,
    WOKEN_NOT_YET,
    WOKEN_BY_TASK,
    WOKEN_BY_TIMER,
    WOKEN_BY_INTERRUPT,
};

struct sleep_key {
    __u64 thread_id;
    __u32 image, is_blocked;
    __u64 kernel_stack, user_stack;
    __u32 woken_by;
    __s32 waker_pid; /* 0 outside the loader's namespace */
    char waker_comm[COMM_SIZE];
};

struct sleep_amount {
    __u64 ns, count;
    __u64 sampled_ns; /* the part of `ns` that short sleeps stand for */
};

struct sleep_sum {
    struct sleep_amount amount;
    struct task_identity who;
};

/* One sleep by itself: it began before the interval did, or the sums had no room. */
struct sleep_record {
    struct sleep_key key;
    struct sleep_sum sum; /* the whole sleep so far */
    __u64 mark_ns;        /* with the thread, tells this sleep from others */
};

/* A sleep that is still going on. The registers are for a user stack that is still unknown. */
struct sleep_under_way {
    struct sleep_record record;
    struct unwind_walk walk;
    __u64 task;
    __u64 cgroup; /* 0 unless rows have cgroups */
};

/* A target that has slept, by the address of the task. */
struct sleeper {
    struct sleep_mark last;
    __u64 kernel_stack, user_stack;
    __u64 waker; /* a task's address */
    __u32 woken_by;
    __u32 has_pending;
    /* A sleep that has ended, and waits for the task to run so as to get its user stack. */
    struct sleep_key key;
    struct sleep_amount amount;
    __u64 mark_ns, user_pc; /* `mark_ns` is 0 unless it began before the interval */
};

struct sleep_control {
    __u64 boundary_ns; /* when the interval began */
    __u64 round;       /* rises at each interval; its parity chooses the map of sums */
    __u64 lost;        /* sleeps, since the programs were loaded */
    __u32 is_hurried;  /* a CPU has used up its budget of stacks */
    __u32 may_defer;   /* the loader has then attached the program at the end of system calls */
};
