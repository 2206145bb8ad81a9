/* A task can run between two hidden switches, and so be seen at neither end. A census visits every
 * task: at the start, so that each target has totals to count from, and again after an interval in
 * which that may have happened. */
#pragma once

#include "bpf/count/entry.h"
#include "bpf/count/target.h"

#define CENSUS_CPU 0xffff /* stands for a CPU's number in a serial */

/* Only the loader's thread takes a census. */
__u64 census_entry[MAX_ENTRY_SIZE / sizeof(__u64)];
__u64 census_serial;

/* The entry is whole before it is inserted, as the task may be running by then. */
static __always_inline void census_enter(struct control *control, struct task_struct *task,
                                         __u64 cgroup)
{
    struct task_entry *entry = (struct task_entry *)census_entry;

    if (!control->census_room)
        return;
    control->census_room--;
    identity_read(&entry->who, control, task);
    entry->who.cgroup = cgroup;
    /* Had it run since the start, it would have an entry. */
    sleep_sums_start(entry, task, sleep_state_of(task_state(task, false)), control->start_ns);
    totals_read(&entry->end, task, false);
    entry->start = entry->end;
    entry->ran.task = (__u64)task;
    bpf_map_update_elem(&task_entries, &entry->ran.task, entry, BPF_NOEXIST);
}

/* Announces the task for the interval that has just ended, if it ran there unseen. */
static __always_inline void census_check(struct control *control, struct task_entry *entry,
                                         struct task_struct *task, __u64 cgroup)
{
    struct cpu_state *cpu =
        cpu_state_get(bpf_core_field_exists(task->wake_cpu) ? BPF_CORE_READ(task, wake_cpu) : 0);

    if (cpu && cpu->place && !entry->paused && !entry_is_uncollected(entry, control) &&
        switch_count(task, false) !=
            entry->end.voluntary_switches + entry->end.involuntary_switches)
        entry_restart(entry, cpu, control->interval - 1, ++census_serial << 16 | CENSUS_CPU,
                      cgroup);
}

static __always_inline void census_visit(struct control *control, struct task_struct *task)
{
    __u64 cgroup;

    if (BPF_CORE_READ(task, flags) & PF_EXITING ||
        task_owner(control, task, &cgroup, false) != OWNER_TARGET)
        return;

    struct task_entry *entry = entry_find((__u64)task);

    if (!entry)
        census_enter(control, task, cgroup);
    else if (control->interval > 1)
        census_check(control, entry, task, cgroup);
}
