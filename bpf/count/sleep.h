/* Times a task's sleeps, for --off-cpu. Not every kernel sums them itself. */
#pragma once

#include "bpf/count/totals.h"

#define TIMES_SLEEP (!LEAN && setup.times_sleep)

/* Idle kernel threads are uninterruptible too, but say that they wait for nothing. */
static __always_inline enum sleep_state sleep_state_of(__u32 state)
{
    if (state == TASK_RUNNING)
        return SLEEP_AWAKE;
    return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ? SLEEP_BLOCKED
                                                                                  : SLEEP_PLAIN;
}

/* Current only inside a switch or a wake-up of that task. */
static __always_inline __u64 run_queue_clock(struct task_struct *task, bool direct)
{
    if (!bpf_core_field_exists(task->se.cfs_rq))
        return 0;
    struct cfs_rq *queue = FIELD(direct, task, se.cfs_rq);
    struct rq *run_queue = FIELD(direct, queue, rq);

    return FIELD(direct, run_queue, clock);
}

static __always_inline void sleep_mark_read(struct sleep_mark *mark, struct task_struct *task,
                                            enum sleep_state state, __u64 clock, bool direct)
{
    mark->ns = bpf_ktime_get_ns();
    mark->clock = clock;
    mark->busy_ns = FIELD(direct, task, se.sum_exec_runtime);
    if (has_wait_time())
        mark->busy_ns += FIELD(direct, task, sched_info.run_delay);
    mark->sleeps = FIELD(direct, task, nvcsw);
    mark->state = state;
}

/* A task can be woken before it has left its CPU, and has then not slept. */
static __always_inline bool has_slept(const struct sleep_mark *last, struct task_struct *task,
                                      bool direct)
{
    return last->state != SLEEP_AWAKE || last->sleeps != (__u32)FIELD(direct, task, nvcsw);
}

static __always_inline struct sleep_sums *sleep_sums_of(struct task_entry *entry)
{
    return (struct sleep_sums *)(entry->blocks + setup.block_words);
}

static __always_inline void sleep_sums_start(struct task_entry *entry, struct task_struct *task,
                                             enum sleep_state state, __u64 since_ns)
{
    if (!TIMES_SLEEP)
        return;
    struct sleep_sums *sums = sleep_sums_of(entry);

    sums->sleep_ns = sums->blocked_ns = 0;
    sleep_mark_read(&sums->last, task, state, 0, false);
    sums->last.ns = since_ns ?: sums->last.ns;
    sums->check = sleep_sums_check(sums);
}

/* Adds what the task has slept since its last mark. `clock` is as in struct sleep_mark. */
static __always_inline void sleep_sums_add(struct task_entry *entry, struct task_struct *task,
                                           enum sleep_state state, __u64 clock, bool direct)
{
    struct sleep_sums *sums = sleep_sums_of(entry);
    struct sleep_mark now;

    sleep_mark_read(&now, task, state, clock, direct);
    __u64 ns = entry->paused ? 0 : sleep_between(&sums->last, &now);

    if (sums->last.state == SLEEP_BLOCKED)
        sums->blocked_ns += ns;
    else
        sums->sleep_ns += ns;
    sums->last = now;
    sums->check = sleep_sums_check(sums);
}
