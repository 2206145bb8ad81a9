/* How many targets wait on each CPU, since when, and whether a CPU limit is the reason.
 *
 * A queue's ledger is one word: the number of waiters in the low bits, and the sum of their arrival
 * times above. So waiters x now - sum is the waiting that no one has been blamed for, and a task
 * arrives or leaves, from any CPU, by a single atomic addition. The sum wraps harmlessly. Only the
 * queue's own CPU settles it. */
#pragma once

#include "bpf/count/narrow.h"
#include "bpf/count/observer.h"
#include "bpf/neighbours/shared.h"
#include "vmlinux/scheduler.h"

#define WAITER_BITS 16
#define WAITER_MASK ((1 << WAITER_BITS) - 1)
/* Shared by the groups that find no free queue. Their waiting is unattributed. */
#define SPARE_QUEUE (QUEUES - 1)
#define MAX_GROUP_DEPTH 12

static __always_inline __u64 ledger_entry(__u64 now)
{
    return (now << WAITER_BITS) + 1;
}

/* Returns the waiting since the last call. */
static __always_inline __s64 ledger_settle(__u64 *ledger, __u64 now, __u64 *waiters)
{
    __u64 word = *(volatile __u64 *)ledger;

    *waiters = word & WAITER_MASK;
    if (IS_NARROW && word != *(volatile __u64 *)ledger) /* torn; the next call settles it all */
        return 0;
    __u64 owed = *waiters * ledger_entry(now) - word;

    __sync_fetch_and_add(ledger, owed);
    return (__s64)owed >> WAITER_BITS;
}

static __always_inline __u32 task_cpu(struct task_struct *task)
{
    struct task_struct___queued *queued = (void *)task;

    if (bpf_core_field_exists(queued->thread_info.cpu))
        return BPF_CORE_READ(queued, thread_info.cpu);
    if (bpf_core_field_exists(queued->cpu))
        return BPF_CORE_READ(queued, cpu);
    return bpf_core_field_exists(queued->wake_cpu) ? BPF_CORE_READ(queued, wake_cpu) : 0;
}

static __always_inline bool kernel_has_limits(void)
{
    return bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count);
}

/* 0 for a task that no limit can stop. */
static __always_inline __u64 task_group_of(struct task_struct *task)
{
    struct task_struct___queued *queued = (void *)task;

    if (!kernel_has_limits() || BPF_CORE_READ(queued, prio) < MAX_RT_PRIO)
        return 0;
    return (__u64)BPF_CORE_READ(queued, sched_task_group);
}

static __always_inline __u64 task_cfs_rq(struct task_struct *task)
{
    struct task_struct___queued *queued = (void *)task;

    return kernel_has_limits() ? (__u64)BPF_CORE_READ(queued, se.cfs_rq) : 0;
}

/* The nearest group, from `group` up, that is throttled on some CPU. */
static __always_inline __u64 throttling_group(struct task_group *group)
{
    struct task_group *above = group;

    for (int depth = 0; above && depth < MAX_GROUP_DEPTH; depth++) {
        struct list_head *throttled = &above->cfs_bandwidth.throttled_cfs_rq;

        if (BPF_CORE_READ(throttled, next) != throttled)
            return (__u64)above;
        above = BPF_CORE_READ(above, parent);
    }
    return (__u64)group;
}

static __always_inline void queue_check_limit(struct queue *queue)
{
    struct cfs_rq *cfs_rq = (void *)queue->cfs_rq;

    if (!kernel_has_limits() || !queue->group || !cfs_rq ||
        !BPF_CORE_READ(cfs_rq, throttle_count)) {
        queue->limit = 0;
        queue->throttled_ns = 0;
    } else if (!queue->limit) {
        queue->limit = throttling_group((void *)queue->group);
    }
}

/* No tracepoint shows the end of throttling, but throttling ends when the quota is refilled. */
static __always_inline __u64 limit_refilled_ns(struct task_group *limit)
{
    return BPF_CORE_READ(limit, cfs_bandwidth.period_timer._softexpires) -
           BPF_CORE_READ(limit, cfs_bandwidth.period);
}

static __always_inline __u32 queue_for(struct wait_cpu *cpu, __u64 group)
{
    __u32 index;

    for (index = 0; index < SPARE_QUEUE; index++)
        if (cpu->ledgers[index] && cpu->queues[index].group == group)
            return index;
    for (index = 0; index < SPARE_QUEUE && cpu->ledgers[index]; index++)
        ;
    return index;
}

/* Pass a `cfs_rq` of 0 for a migrating task, which still points to its old run queue. If two CPUs
 * claim a queue at once, one task is judged by the other's limit, for one wait. */
static __always_inline void queue_join(struct wait_cpu *cpu, __u32 index, __u64 group, __u64 cfs_rq,
                                       __u64 now)
{
    struct queue *queue = &cpu->queues[index];

    if (!cpu->ledgers[index])
        *queue = (struct queue){.group = group, .since_ns = now};
    if (!queue->cfs_rq && index != SPARE_QUEUE) {
        queue->cfs_rq = cfs_rq;
        queue_check_limit(queue);
    }
    __sync_fetch_and_add(&cpu->ledgers[index], ledger_entry(now));
}

static __always_inline void queue_leave(struct wait_cpu *cpu, __u32 index, __u64 now)
{
    __sync_fetch_and_add(&cpu->ledgers[index], -ledger_entry(now));
}
