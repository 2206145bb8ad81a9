/* The short path of a switch. A switch is quiet if there is nothing to charge and nothing to tell
 * the loader: it then takes a few loads, and reads no clock, no counter and no hash. */
#pragma once

#include "bpf/count/estimate.h"
#include "bpf/count/notes.h"
#include "bpf/count/totals.h"

/* A change of slice. `switching` and `direct` are constants in each program. */
struct change {
    struct control *control;
    struct cpu_state *cpu;
    __u32 cpu_number;
    struct task_struct *prev, *next; /* the same task, unless switching */
    bool switching, direct;
};

/* The scheduler's own clock, which it has just stored in each of the two tasks but the idle one. */
static __always_inline __u64 switch_clock(const struct change *change, __u32 next_tid)
{
    return FIELD(change->direct, next_tid ? change->next : change->prev, se.exec_start);
}

/* The count of switches also shows a task that left and came back unseen. */
static __always_inline bool slice_is_whole(const struct change *change)
{
    const struct slice *slice = &change->cpu->slice;

    return slice->task == (__u64)change->prev &&
           slice->switch_count + change->switching == switch_count(change->prev, change->direct);
}

static __always_inline bool row_goes_on(const struct change *change, enum owner owner)
{
    bool direct = change->direct;

    if (owner != change->cpu->slice.owner)
        return false;
    return owner != OWNER_TARGET ||
           (!setup.rows_by_thread &&
            (!setup.rows_by_process ||
             FIELD(direct, change->prev, tgid) == FIELD(direct, change->next, tgid)) &&
            (!TRACKS_CGROUPS ||
             FIELD(direct, change->prev, cgroups) == FIELD(direct, change->next, cgroups)));
}

/* Targets have the scheduler's totals. The other owners have only this. */
static __always_inline void slice_time_owner(const struct change *change, __u64 clock)
{
    struct cpu_state *cpu = change->cpu;
    __u64 owner = cpu->slice.owner;

    if (!(setup.count_idle | setup.count_outside) || owner == OWNER_TARGET)
        return;
    struct owner_time *time = &cpu->times[cpu->slice.interval & 1][owner & NOTE_OWNER];

    time->slices += change->switching;
    time->ns += clock - cpu->slice.start_clock;
}

static __always_inline void stretch_begin(struct cpu_state *cpu, __u64 clock)
{
    cpu->stretch_start_switch = cpu->statistics.switches;
    cpu->stretch_start_clock = clock;
}

/* Takes the switch if it is quiet. Otherwise returns false, and changes nothing. */
static __always_inline bool switch_quietly(const struct change *change)
{
    struct cpu_state *cpu = change->cpu;
    __u32 tid = FIELD(change->direct, change->next, pid);
    __u64 facts = note_read(cpu, tid), clock = switch_clock(change, tid);

    if (facts > NOTE_FACTS ||
        cpu->stamp != note_stamp(change->control, *(volatile __u32 *)&change->control->interval) ||
        clock >= cpu->quiet_until || !slice_is_whole(change))
        return false;
    if (setup.has_counters && !row_goes_on(change, facts & NOTE_OWNER)) {
        if (!ESTIMATES || !(facts & NOTE_SPENT) || cpu->measured || !cpu->skips_left ||
            clock - cpu->stretch_start_clock > LONG_STRETCH_NS)
            return false;
        cpu->skips_left--;
        stretch_begin(cpu, clock);
    }
    slice_time_owner(change, clock);
    cpu->slice.task = (__u64)change->next;
    cpu->slice.switch_count = switch_count(change->next, change->direct);
    cpu->slice.owner = facts & NOTE_OWNER;
    cpu->slice.start_clock = clock;
    return true;
}
