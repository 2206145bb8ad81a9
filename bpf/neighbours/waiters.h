/* Follows each waiter, a target that is ready to run, from the start of its wait to the end. */
#pragma once

#include "bpf/neighbours/wait_queues.h"

const volatile __s32 watched_pid = 0; /* 0: every target */

struct waiter {
    __u64 since_ns; /* 0 while the task isn't waiting */
    __u32 cpu, queue;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct wait_cpu);
} wait_cpus SEC(".maps");

/* Keyed by task_struct address, and kept until the task dies. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u64);
    __type(value, struct waiter);
} waiters SEC(".maps");

static __always_inline __u64 lesser(__u64 a, __u64 b)
{
    return a < b ? a : b;
}

static __always_inline struct wait_cpu *watched_cpu(__u32 number)
{
    struct wait_cpu *cpu = bpf_map_lookup_elem(&wait_cpus, &number);

    return cpu && cpu->watched ? cpu : NULL;
}

static __always_inline bool is_watched(struct control *control, struct task_struct *task)
{
    __u64 cgroup;

    if (watched_pid)
        return visible_pid(control, task) == watched_pid;
    /* Spares the look-up of a cgroup that wouldn't be used. */
    if (target_is_tasks()) {
        __u32 global_tid = BPF_CORE_READ(task, pid);

        return global_tid && task_is_marked_target(control, task, global_tid);
    }
    return task_owner(control, task, &cgroup, false) == OWNER_TARGET;
}

static __always_inline void waiter_join(struct waiter *waiter, struct wait_cpu *cpu,
                                        struct task_struct *task, __u64 cfs_rq, __u64 now)
{
    __u64 group = task_group_of(task);

    waiter->queue = queue_for(cpu, group);
    /* Through memory, so that the verifier follows one path from here and not one per queue. */
    queue_join(cpu, *(volatile __u32 *)&waiter->queue % QUEUES, group, cfs_rq, now);
}

static __always_inline void waiter_leave(struct waiter *waiter, __u64 now)
{
    struct wait_cpu *cpu = watched_cpu(waiter->cpu);

    if (cpu)
        queue_leave(cpu, waiter->queue % QUEUES, now);
}

static __always_inline struct waiter *waiting(struct task_struct *task)
{
    struct waiter *waiter = bpf_map_lookup_elem(&waiters, &task);

    return waiter && waiter->since_ns ? waiter : NULL;
}

static __always_inline void wait_begin(struct wait_cpu *cpu, __u32 number, struct task_struct *task,
                                       __u64 now)
{
    struct waiter fresh = {}, *waiter = bpf_map_lookup_elem(&waiters, &task);

    if (!waiter) {
        bpf_map_update_elem(&waiters, &task, &fresh, BPF_NOEXIST);
        waiter = bpf_map_lookup_elem(&waiters, &task);
    }
    if (!waiter) {
        __sync_fetch_and_add(&cpu->sums.lost, 1);
        return;
    }
    /* A task that was preempted on its way to sleep is woken while it waits. */
    if (waiter->since_ns)
        return;
    waiter->since_ns = now;
    waiter->cpu = number;
    waiter_join(waiter, cpu, task, task_cfs_rq(task), now);
}

static __always_inline void wait_end(struct wait_sums *sums, struct waiter *waiter, __u64 now)
{
    __u64 ns = now - lesser(waiter->since_ns, now), decade = 0;

    waiter_leave(waiter, now);
    waiter->since_ns = 0;
    for (__u64 bound = 10000; decade < WAIT_DECADES - 1 && ns >= bound; bound *= 10)
        decade++;
    sums->counts[decade]++;
    sums->ns[decade] += ns;
    if (ns > sums->longest_ns)
        sums->longest_ns = ns;
}

static __always_inline bool anyone_waits(struct wait_cpu *cpu)
{
    __u64 any = 0;

#pragma unroll
    for (int i = 0; i < QUEUES; i++)
        any |= cpu->ledgers[i];
    return any;
}

/* Drops the wait of a task that got the CPU through a hidden switch. */
static __always_inline void drop_wait(struct wait_cpu *cpu, struct task_struct *task, __u64 now)
{
    struct waiter *waiter = waiting(task);

    if (!waiter)
        return;
    waiter_leave(waiter, now);
    waiter->since_ns = 0;
    __sync_fetch_and_add(&cpu->sums.lost, 1);
}
