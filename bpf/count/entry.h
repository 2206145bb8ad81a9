/* A task's entry: opened once, restarted in each interval that the task runs, and closed when the
 * task dies. What a task does while it has no entry is "unattributed". */
#pragma once

#include "bpf/count/identity.h"
#include "bpf/count/sleep.h"

const volatile __u64 blank_entry[MAX_ENTRY_SIZE / sizeof(__u64)] = {};

static __always_inline bool entry_is_uncollected(struct task_entry *entry, struct control *control)
{
    __u32 interval = entry->ran.interval;

    return entry->ran.serial > *(volatile __u64 *)&control->collected_serial[interval & 1] &&
           interval > *(volatile __u32 *)&control->collected;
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

/* The new entry is paused, so it counts from the totals with which it is resumed. An insert into a
 * full table searches every CPU's free list, so none is tried again until there may be room. */
static __always_inline struct task_entry *entry_open(struct control *control,
                                                     struct task_struct *task)
{
    __u64 key = (__u64)task;

    if (control->table_is_full)
        return NULL;
    bpf_map_update_elem(&task_entries, &key, (const void *)blank_entry, BPF_NOEXIST);
    struct task_entry *entry = entry_find(key);

    if (!entry) {
        control->table_is_full = true;
        return NULL;
    }
    identity_read(&entry->who, control, task);
    sleep_sums_start(entry, task, SLEEP_AWAKE, 0);
    entry->ran.task = key;
    entry->paused = true;
    return entry;
}

static __always_inline void entry_delete(struct control *control, __u64 task)
{
    bpf_map_delete_elem(&task_entries, &task);
    if (control->table_is_full)
        control->table_is_full = false;
}

/* Leaves out what the task did while the entry was paused. */
static __always_inline void entry_resume(struct task_entry *entry, const struct totals *now)
{
    totals_add_change(&entry->start, &entry->end, now);
    entry->end = *now;
    entry->paused = false;
}

/* Begins a new entry where the old one ended, and tells the loader. The old one must be shipped. */
static __always_inline bool entry_restart(struct task_entry *entry, const struct cpu_state *cpu,
                                          __u32 interval, __u64 serial, __u64 cgroup)
{
    if (entry->end.cpu_ns < entry->start.cpu_ns)
        entry->end.cpu_ns = entry->start.cpu_ns;
    entry->start = entry->end;
    entry->who.cgroup = cgroup;
    entry->place = cpu->place;
    entry->kind = cpu->kind;
    entry->reads = (struct reads){};
    /* One call costs the verifier less than a loop. */
    bpf_probe_read_kernel(entry->blocks, setup.block_words * sizeof(__u64),
                          (const void *)blank_entry);
    entry->ran.type = RECORD_RAN;
    entry->ran.interval = interval;
    entry->ran.serial = serial;
    if (!bpf_ringbuf_output(&task_ring, &entry->ran, sizeof(entry->ran), ring_wakeup_flags()))
        return true;
    entry->ran.interval = 0;
    return false;
}

static __always_inline bool entry_restart_here(struct task_entry *entry, struct cpu_state *cpu,
                                               __u32 cpu_number, __u64 cgroup)
{
    return entry_restart(entry, cpu, cpu->slice.interval, ++cpu->serial << 16 | cpu_number, cgroup);
}

static __always_inline bool entry_fits(struct task_entry *entry, struct cpu_state *cpu,
                                       __u64 cgroup)
{
    return (!TRACKS_CGROUPS || entry->who.cgroup == cgroup) && entry->place == cpu->place;
}

static __always_inline bool entry_is_current(struct task_entry *entry, struct cpu_state *cpu,
                                             __u64 cgroup)
{
    return !entry->paused && entry->ran.interval >= cpu->slice.interval &&
           entry_fits(entry, cpu, cgroup);
}

/* Makes the entry the one for this CPU's interval, place and `cgroup`, with the task's totals at
 * `now` as the cut. False if the ring has no room. An entry that has to wait for the loader goes on
 * in its old interval. */
static __always_inline bool entry_renew(struct task_entry *entry, struct control *control,
                                        struct cpu_state *cpu, __u32 cpu_number, __u64 cgroup,
                                        const struct totals *now)
{
    if (entry->paused)
        entry_resume(entry, now);
    else if (entry_is_uncollected(entry, control))
        entry->end = *now;
    if (entry_fits(entry, cpu, cgroup) &&
        (entry->ran.interval >= cpu->slice.interval || entry_must_wait(entry, control)))
        return true;
    return entry_ship(entry, control) && entry_restart_here(entry, cpu, cpu_number, cgroup);
}

/* If the entry can't be sent now, the loader reads and deletes it later. */
static __always_inline void entry_close(struct task_entry *entry, struct control *control)
{
    entry->dead = true;
    if (!entry_must_wait(entry, control) && entry_ship(entry, control))
        entry_delete(control, entry->ran.task);
}
