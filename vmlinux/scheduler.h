/* The scheduler's fields that tell where a task waits, and whether a CPU limit holds it back. Any
 * of them may be configured out. */
#pragma once

#include "vmlinux/vmlinux.h"

#define MAX_RT_PRIO 100

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct hrtimer {
    __s64 _softexpires;
};

struct cfs_bandwidth {
    __s64 period;
    struct hrtimer period_timer;
    struct list_head throttled_cfs_rq;
};

struct task_group {
    struct cgroup_subsys_state css;
    struct task_group *parent;
    struct cfs_bandwidth cfs_bandwidth;
};

struct sched_entity___queued {
    struct list_head group_node;
    struct cfs_rq *cfs_rq;
};

struct thread_info {
    __u32 cpu;
};

struct task_struct___queued {
    struct thread_info thread_info;
    unsigned int cpu; /* before Linux 5.16 */
    int wake_cpu;     /* the same but for rare moments, where thread_info is on the stack */
    int prio;
    struct sched_entity___queued se;
    struct task_group *sched_task_group;
};

#pragma clang attribute pop
