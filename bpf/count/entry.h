/* A task's entry: opened once, restarted in each interval that the task runs, and closed when the
 * task dies. A slice that finds no entry is still in its CPU's account, as "unattributed". */
#pragma once

#include "bpf/count/identity.h"

const volatile __u64 blank_entry[MAX_ENTRY_SIZE / sizeof(__u64)] = {};

static __always_inline bool has_wait_time(void)
{
    return bpf_core_field_exists(struct task_struct, sched_info.run_delay);
}

static __always_inline bool entry_is_uncollected(struct task_entry *entry, struct control *control)
{
    __u32 collected = *(volatile __u32 *)&control->collected;

    return entry->ran.interval >
           collected + (entry->ran.serial <= *(volatile __u64 *)&control->collected_serial);
}

/* When thousands of tasks are runnable, the loader may wait long for a CPU. Half of the ring is
 * then kept for the small records, and entries wait in the map until the loader reads them. */
static __always_inline bool entry_must_wait(struct task_entry *entry, struct control *control)
{
    if (!entry_is_uncollected(entry, control) ||
        bpf_ringbuf_query(&task_ring, BPF_RB_AVAIL_DATA) <= setup.ring_size / 2)
        return false;
    control->waits++;
    return true;
}

/* Sends an unread entry through the ring, so that the entry can change. False if there's no
 * room. */
static __always_inline bool entry_ship(struct task_entry *entry, struct control *control)
{
    if (!entry_is_uncollected(entry, control))
        return true;
    entry->ran.type = RECORD_ENTRY;
    if (bpf_ringbuf_output(&task_ring, entry, setup.entry_size, ring_wakeup_flags()))
        return false;
    entry->ran.interval = 0;
    return true;
}

/* For an entry that must change even if the ring is full. */
static __always_inline void entry_ship_or_lose(struct task_entry *entry, struct control *control,
                                               struct cpu_state *cpu)
{
    if (!entry_ship(entry, control))
        cpu->statistics.lost_slices++;
    entry->ran.interval = 0;
    entry->ran.serial = 0;
}

static __always_inline struct task_entry *entry_open(struct control *control,
                                                     struct task_struct *task)
{
    __u64 key = (__u64)task;

    bpf_map_update_elem(&task_entries, &key, (const void *)blank_entry, BPF_NOEXIST);
    struct task_entry *entry = entry_find(key);

    if (!entry)
        return NULL;
    identity_read(&entry->who, control, task);
    entry->ran.task = key;
    entry->migrations = BPF_CORE_READ(task, se.nr_migrations);
    entry->user_ticks = BPF_CORE_READ(task, utime);
    entry->system_ticks = BPF_CORE_READ(task, stime);
    return entry;
}

static __always_inline bool entry_restart(struct task_entry *entry, struct control *control,
                                          struct cpu_state *cpu, __u32 cpu_number)
{
    if (!entry_ship(entry, control))
        return false;
    entry->ran.type = RECORD_RAN;
    entry->ran.interval = cpu->slice.interval;
    entry->ran.serial = ++cpu->serial << 16 | cpu_number;
    if (bpf_ringbuf_output(&task_ring, &entry->ran, sizeof(entry->ran), ring_wakeup_flags())) {
        entry->ran.interval = 0;
        return false;
    }
    entry->who.cgroup = cpu->slice.cgroup;
    entry->first_user_ticks = entry->user_ticks;
    entry->first_system_ticks = entry->system_ticks;
    entry->usage = (struct usage_counts){.partial = entry->missed};
    entry->missed = false;
    /* One call costs the verifier less than a loop. */
    bpf_probe_read_kernel(entry->blocks, setup.block_words * sizeof(__u64),
                          (const void *)blank_entry);
    return true;
}

static __always_inline bool entry_fits_slice(struct task_entry *entry, struct cpu_state *cpu,
                                             __u32 cpu_number)
{
    return (!TRACKS_CGROUPS || entry->who.cgroup == cpu->slice.cgroup) &&
           (!setup.rows_by_cpu || entry->last_cpu == cpu_number);
}

/* The entry for this CPU's slice in progress, or NULL if there is no room. An entry that has to
 * wait for the loader still belongs to the previous interval. */
static __always_inline struct task_entry *entry_for_slice(struct control *control,
                                                          struct cpu_state *cpu, __u32 cpu_number,
                                                          struct task_struct *task)
{
    struct task_entry *entry = entry_find((__u64)task);

    if (!entry && !(entry = entry_open(control, task)))
        return NULL;
    if (entry_fits_slice(entry, cpu, cpu_number) &&
        (entry->ran.interval == cpu->slice.interval || entry_must_wait(entry, control)))
        return entry;
    if (!entry_restart(entry, control, cpu, cpu_number)) {
        entry->missed = true;
        return NULL;
    }
    /* During an exec the entry has the new name before the task does. */
    if (entry->who.tid != entry->who.pid)
        identity_read_process_name(&entry->who, task);
    return entry;
}

/* If the entry can't be sent now, the loader reads and deletes it later. */
static __always_inline void entry_close(struct control *control, __u64 task)
{
    struct task_entry *entry = entry_find(task);

    if (!entry)
        return;
    entry->dead = true;
    if (!entry_must_wait(entry, control) && entry_ship(entry, control))
        bpf_map_delete_elem(&task_entries, &task);
}
