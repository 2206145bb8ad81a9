/* What another BPF object may learn from the counting programs, once counting_share() has given it
 * their maps. Besides the functions here:
 *   control_get()                                  for the calls below
 *   task_owner(control, task, &cgroup, false)      OWNER_TARGET or not, for any task
 *   identity_read(&who, control, task)             ids, PIDs and names, as the task's row has them
 *   cgroup_look_up(control, task, &id, false)      if setup.track_cgroups; see counting_cgroup() */
#pragma once

#include "bpf/count/counters.h"
#include "bpf/count/target.h"

/* Cheaper than task_owner(), but false on a CPU that isn't watched. */
static __always_inline bool running_task_is_target(struct cpu_state *cpu)
{
    return cpu->slice.task == (__u64)current_task() && cpu->slice.owner == OWNER_TARGET;
}

/* The running task's cycles and instructions so far, or false if unknown. An NMI inside a switch or
 * an exec can make the counts step back or jump: drop such a difference. The counts are the
 * thread's own only when rows are by thread. */
static __always_inline bool running_task_counts(struct cpu_state *cpu, __u64 *cycles,
                                                __u64 *instructions)
{
    __u64 kind = cpu->kind % MAX_KINDS, first = bpf_get_smp_processor_id() * setup.event_stride;
    __u64 cycles_channel = setup.kinds[kind].cycles,
          instructions_channel = setup.kinds[kind].instructions;
    struct task_entry *entry = entry_find(cpu->slice.task);

    CLAMP_FOR_VERIFIER(cycles_channel, MAX_CHANNELS - 1);
    CLAMP_FOR_VERIFIER(instructions_channel, MAX_CHANNELS - 1);
    if (!cycles_channel || !instructions_channel || cpu->busy ||
        cpu->stretch_start_switch != cpu->read_switch)
        return false;
    *cycles = bpf_perf_event_read(&counter_events, (__u32)(first + cycles_channel));
    *instructions = bpf_perf_event_read(&counter_events, (__u32)(first + instructions_channel));
    if (read_failed(*cycles) | read_failed(*instructions) |
        read_failed(cpu->counters.baseline[cycles_channel]))
        return false;
    *cycles += (entry ? entry->cycles : 0) - cpu->counters.baseline[cycles_channel];
    *instructions +=
        (entry ? entry->instructions : 0) - cpu->counters.baseline[instructions_channel];
    return true;
}
