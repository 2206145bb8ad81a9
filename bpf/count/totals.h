/* The scheduler keeps each task's time, wait, switches and faults itself. These functions read
 * those totals, which are right whether or not the kernel shows a switch to BPF. */
#pragma once

#include "bpf/count/maps.h"

static __always_inline bool has_wait_time(void)
{
    return bpf_core_field_exists(struct task_struct, sched_info.run_delay);
}

/* Only 32 bits, as it wraps there in a 32-bit kernel. */
static __always_inline __u32 switch_count(struct task_struct *task, bool direct)
{
    return FIELD(direct, task, nvcsw) + FIELD(direct, task, nivcsw);
}

static __always_inline __u32 task_state(struct task_struct *task, bool direct)
{
    if (bpf_core_field_exists(task->__state))
        return FIELD(direct, task, __state);
    return FIELD(direct, (struct task_struct___old *)task, state);
}

static __always_inline void totals_read(struct totals *totals, struct task_struct *task,
                                        bool direct)
{
    const struct cred *credentials = FIELD(direct, task, real_cred);

    totals->cpu_ns = FIELD(direct, task, se.sum_exec_runtime);
    totals->user_ticks = FIELD(direct, task, utime);
    totals->system_ticks = FIELD(direct, task, stime);
    totals->voluntary_switches = FIELD(direct, task, nvcsw);
    totals->involuntary_switches = FIELD(direct, task, nivcsw);
    totals->migrations = FIELD(direct, task, se.nr_migrations);
    totals->minor_faults = FIELD(direct, task, min_flt);
    totals->major_faults = FIELD(direct, task, maj_flt);
    totals->uid = FIELD(direct, credentials, euid.val);
    totals->state = task_state(task, direct);
    if (has_wait_time())
        totals->wait_ns = FIELD(direct, task, sched_info.run_delay);
    if (bpf_core_field_exists(task->wake_cpu))
        totals->cpu = FIELD(direct, task, wake_cpu);
}

/* Adds `to` less `from` to `sum`. A running task's time is partly a guess, so it can step back. */
static __always_inline void totals_add_change(struct totals *sum, const struct totals *from,
                                              const struct totals *to)
{
    sum->cpu_ns += to->cpu_ns > from->cpu_ns ? to->cpu_ns - from->cpu_ns : 0;
    sum->wait_ns += to->wait_ns - from->wait_ns;
    sum->user_ticks += to->user_ticks - from->user_ticks;
    sum->system_ticks += to->system_ticks - from->system_ticks;
    sum->voluntary_switches += to->voluntary_switches - from->voluntary_switches;
    sum->involuntary_switches += to->involuntary_switches - from->involuntary_switches;
    sum->migrations += to->migrations - from->migrations;
    sum->minor_faults += to->minor_faults - from->minor_faults;
    sum->major_faults += to->major_faults - from->major_faults;
}
