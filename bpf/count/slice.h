/* The long path, and the only one that charges anything: reads the counters, gives what they have
 * counted to its owner, and makes the incoming task's entry current. */
#pragma once

#include "bpf/count/entry.h"
#include "bpf/count/pieces.h"
#include "bpf/count/quiet.h"
#include "bpf/count/target.h"

/* Switches are quiet for this long at most, to bound the counts that a hidden one puts in doubt. */
#define MAX_QUIET_NS 1000000

/* One change of slice, at one moment. */
struct moment {
    __u64 now, clock; /* by ktime, and by the scheduler's clock */
    __u64 lag;        /* the running task's time that the scheduler has yet to add to its total */
};

/* Between switches the scheduler's clock can't be read, so it is taken to have kept pace with
 * ktime. It falls behind by stolen time, which the limit on the lag corrects. */
static __always_inline struct moment moment_read(const struct change *change, __u32 next_tid)
{
    struct cpu_state *cpu = change->cpu;
    struct moment moment = {.now = bpf_ktime_get_ns()};

    moment.clock = moment.now - cpu->clock_offset;
    if (change->switching || next_tid) {
        __u64 updated = switch_clock(change, next_tid);

        if (!change->switching && cpu->clock_offset && moment.clock > updated)
            moment.lag =
                moment.clock - updated < cpu->max_lag_ns ? moment.clock - updated : cpu->max_lag_ns;
        moment.clock = updated + moment.lag;
        cpu->clock_offset = moment.now - moment.clock;
    }
    /* So that no slice has a negative length. */
    if (moment.clock < cpu->slice.start_clock)
        cpu->slice.start_clock = moment.clock;
    if (moment.clock < cpu->stretch_start_clock)
        cpu->stretch_start_clock = moment.clock;
    return moment;
}

static __always_inline enum owner owner_here(const struct change *change, struct task_struct *task,
                                             __u64 *cgroup)
{
    *cgroup = 0;
    return change->cpu->place && change->cpu->slice.interval
               ? task_owner(change->control, task, cgroup, change->direct)
               : OWNER_STRANGER;
}

/* Makes a target's entry current, from the task's totals in cpu->totals. NULL if there is no room
 * in the table or in the ring. */
static __always_inline struct task_entry *entry_admit(const struct change *change,
                                                      struct task_entry *entry,
                                                      struct task_struct *task, __u64 cgroup)
{
    struct cpu_state *cpu = change->cpu;

    if (!entry && !(entry = entry_open(change->control, task)))
        return NULL;
    if (!entry_renew(entry, change->control, cpu, change->cpu_number, cgroup, &cpu->totals))
        return NULL;
    /* During an exec the entry has the new name before the task does. */
    if (entry->who.tid != entry->who.pid)
        identity_read_process_name(&entry->who, task);
    return entry;
}

/* The outgoing target's entry. It is usually current already, and then the totals are left for the
 * loader to read. `is_last` asks for them now. */
static __always_inline struct task_entry *entry_of_outgoing(const struct change *change,
                                                            const struct moment *moment,
                                                            __u64 cgroup, bool whole, bool is_last)
{
    struct cpu_state *cpu = change->cpu;
    struct task_entry *entry = entry_find((__u64)change->prev);

    /* The slice may have begun from a note, and then only the entry has its cgroup. */
    if (entry && whole && cpu->quiet_until)
        cgroup = entry->who.cgroup;

    bool is_current = entry && entry_is_current(entry, cpu, cgroup);

    if (is_current && !is_last)
        return entry;
    totals_read(&cpu->totals, change->prev, change->direct);
    cpu->totals.cpu_ns += moment->lag;
    if (!is_current) {
        /* Without totals from the slice's start, the slice is lost, or stays in the old place. */
        bool is_late =
            !whole &&
            (!entry || entry->paused ||
             (entry_is_uncollected(entry, change->control) && !entry_fits(entry, cpu, cgroup)));

        if (is_late && entry && !entry->paused)
            entry->reads.totals_in_doubt = true;
        if (whole && cpu->slice.has_no_entry)
            totals_add_change(&cpu->unlisted[cpu->slice.interval & 1], &cpu->slice.start,
                              &cpu->totals);
        if (!(entry = entry_admit(change, entry, change->prev, cgroup))) {
            cpu->statistics.lost_slices++;
            return NULL;
        }
        entry->reads.totals_in_doubt |= is_late;
    }
    entry->end = cpu->totals;
    return entry;
}

/* The read covers the stretch that ends, and `unread` slices of other rows before it. */
static __always_inline void stretch_charge(const struct change *change, kind_t *kind,
                                           struct reads *reads, __u64 *block, __u64 unread,
                                           __u64 ns)
{
    struct cpu_state *cpu = change->cpu;
    __u64 slices = cpu->statistics.switches - cpu->stretch_start_switch;

    counters_add(block, &cpu->counters, kind);
    reads->slices += slices;
    reads->ns += ns;
    if (!ESTIMATES)
        return;
    unread_of(block, kind)->borrowed += unread;
    if (cpu->fast)
        free_reads_update(reads, ns);
    if (change->switching && cpu->measured && slices && ns <= LONG_STRETCH_NS)
        measured_stretch_add(block, cpu, kind, slices, ns);
}

/* Reads the counters, and charges them to the stretch that ends. `entry` is the outgoing task's. */
static __always_inline void counters_charge(const struct change *change, struct moment *moment,
                                            struct task_entry *entry, enum owner owner, bool whole)
{
    struct cpu_state *cpu = change->cpu;
    __u64 unread = ESTIMATES ? cpu->stretch_start_switch - cpu->read_switch : 0;
    __u64 ns = moment->clock - cpu->stretch_start_clock;
    __u64 index = !whole                            ? ACCOUNT_DOUBTFUL
                  : unread && ns <= LONG_STRETCH_NS ? ACCOUNT_POOL
                                                    : owner;
    kind_t *kind = kind_of(cpu);

    if (unread)
        moment->now = counters_warm(change->cpu_number, kind);
    cpu->statistics.reads++;
    counters_read(&cpu->counters, change->cpu_number, kind, moment->now);
    if (owner == OWNER_STRANGER)
        return;
    CLAMP_FOR_VERIFIER(index, ACCOUNT_COUNT - 1);
    __u64 interval = entry ? entry->ran.interval : cpu->slice.interval;
    struct account *account = &cpu->accounts[interval & 1][index];
    bool to_entry = entry && index == OWNER_TARGET;

    pieces_add(cpu, owner, &account->reads, to_entry ? entry : NULL,
               cpu->counters.delta[CHANNEL_ENABLED]);
    if (index == ACCOUNT_POOL) {
        /* A stretch that a flush cuts has a slice that no switch has ended yet. */
        unread_of(account->block, kind)->slices += cpu->statistics.switches - cpu->read_switch;
        if (entry)
            entry->reads.were_pooled = true;
    }
    if (index >= ACCOUNT_POOL || to_entry)
        counters_add(account->block, &cpu->counters, kind);
    if (index >= ACCOUNT_POOL)
        return;
    stretch_charge(change, kind, to_entry ? &entry->reads : &account->reads,
                   to_entry ? entry->blocks + kind->block : account->block, unread, ns);
    if (to_entry) {
        entry->cycles += cpu->counters.delta[kind->cycles];
        entry->instructions += cpu->counters.delta[kind->instructions];
    }
}

/* How many switches were hidden since this was last asked, or 0 if the kernel doesn't tell. */
static __always_inline __u64 hidden_switches_count(const struct change *change)
{
    struct cpu_state *cpu = change->cpu;
    struct task_struct *task = change->prev;
    __u64 before = cpu->switches_missed;

    if (bpf_core_field_exists(task->se.cfs_rq))
        cpu->switches_missed =
            BPF_CORE_READ(task, se.cfs_rq, rq, nr_switches) - cpu->statistics.switches;
    return cpu->switches_missed - before;
}

/* A former target that came in unseen has run a slice that isn't to be counted. */
static __always_inline void entry_pause_late(const struct change *change)
{
    struct task_entry *entry = entry_find((__u64)change->prev);

    if (!entry || entry->paused)
        return;
    totals_read(&entry->end, change->prev, change->direct);
    entry->paused = entry->reads.totals_in_doubt = true;
}

/* After a hidden switch, several tasks shared what the counters hold. Their entries find that out
 * from their own counts of switches, but for the running task, which may not have switched. */
static __always_inline void slice_end(const struct change *change, struct moment *moment,
                                      bool whole, bool prev_is_dead)
{
    struct cpu_state *cpu = change->cpu;
    struct task_entry *entry = NULL;
    enum owner owner = cpu->slice.owner;
    __u64 cgroup = cpu->slice.cgroup;
    enum owner last = whole ? owner : owner_here(change, change->prev, &cgroup);

    if (last != OWNER_STRANGER)
        owner = last;
    if (whole) {
        slice_time_owner(change, moment->clock);
    } else {
        cpu->hides_switches = true;
        cpu->statistics.hidden_switches += owner != OWNER_STRANGER;
        cpu->statistics.blind_spots += hidden_switches_count(change) != 1;
        if (last != OWNER_TARGET)
            entry_pause_late(change);
    }
    if (last == OWNER_TARGET)
        entry =
            entry_of_outgoing(change, moment, cgroup, whole, prev_is_dead || !change->switching);
    if (entry && !whole)
        entry->reads.were_hidden = true;
    if (setup.has_counters && cpu->place)
        counters_charge(change, moment, entry, owner, whole);
    if (ESTIMATES && entry && entry->reads.free_used < FREE_READS && entry->reads.were_skipped)
        note_forget(FIELD(change->direct, change->prev, pid));
}

/* Returns the incoming task's facts for a note, or more than NOTE_FACTS if it gets none. */
static __always_inline __u64 task_admit(const struct change *change, const struct moment *moment,
                                        enum owner owner, __u64 cgroup)
{
    struct cpu_state *cpu = change->cpu;
    struct task_entry *entry = entry_find((__u64)change->next);

    if (owner == OWNER_TARGET ? !entry || !entry_is_current(entry, cpu, cgroup)
                              : entry && !entry->paused) {
        totals_read(&cpu->totals, change->next, change->direct);
        cpu->totals.cpu_ns += moment->lag;
        if (owner != OWNER_TARGET && entry) {
            entry->end = cpu->totals;
            entry->paused = true;
        } else if (!(entry = entry_admit(change, entry, change->next, cgroup))) {
            cpu->slice.has_no_entry = !entry_find((__u64)change->next);
            cpu->slice.start = cpu->totals;
            return ~0ULL;
        } else if (entry->ran.interval < cpu->slice.interval) {
            return ~0ULL;
        }
    }
    if (!ESTIMATES || owner == OWNER_STRANGER)
        return owner;

    __u64 index = owner;

    CLAMP_FOR_VERIFIER(index, ACCOUNT_COUNT - 1);
    struct reads *reads = owner == OWNER_TARGET && entry
                              ? &entry->reads
                              : &cpu->accounts[cpu->slice.interval & 1][index].reads;

    return owner | (reads->free_used >= FREE_READS ? NOTE_SPENT : 0);
}

static __always_inline void slice_begin(const struct change *change, const struct moment *moment,
                                        __u32 tid)
{
    struct cpu_state *cpu = change->cpu;
    struct slice *slice = &cpu->slice;
    __u64 facts = change->switching ? note_read(cpu, tid) : ~0ULL;
    enum owner owner = facts & NOTE_OWNER;

    slice->has_no_entry = false;
    /* A note saves the lookups, unless the task has free reads to count down. */
    if (facts > NOTE_FACTS || (ESTIMATES && !(facts & NOTE_SPENT))) {
        owner = owner_here(change, change->next, &slice->cgroup);
        facts = task_admit(change, moment, owner, slice->cgroup);
        if (facts <= NOTE_FACTS)
            note_write(cpu, tid, facts);
    }
    bool has_note = facts <= NOTE_FACTS;

    if (ESTIMATES) {
        pace_update(cpu, moment->now);
        cpu->measured = stretch_choose(cpu, change->switching && has_note && facts & NOTE_SPENT);
    }
    if (!has_note)
        cpu->quiet_until = 0;
    else if (setup.has_counters && (owner != OWNER_STRANGER || cpu->hides_switches))
        cpu->quiet_until = moment->clock + MAX_QUIET_NS;
    else
        cpu->quiet_until = ~0ULL;
    cpu->read_switch = cpu->statistics.switches;
    stretch_begin(cpu, moment->clock);
    slice->task = (__u64)change->next;
    slice->owner = owner;
    slice->start_clock = moment->clock;
    slice->start_ns = moment->now;
}

static __always_inline void slice_change(const struct change *change, bool prev_is_dead)
{
    struct cpu_state *cpu = change->cpu;
    struct slice *slice = &cpu->slice;
    /* First, so that a switch which interrupts a split counts as hidden. */
    __u32 next_switch_count = switch_count(change->next, change->direct);
    bool whole = !slice->task || slice_is_whole(change);
    __u32 interval = *(volatile __u32 *)&change->control->interval;
    __u32 stamp = note_stamp(change->control, interval);
    __u32 tid = FIELD(change->direct, change->next, pid);
    struct moment moment = moment_read(change, tid);

    if (!slice->task) {
        slice->owner = OWNER_STRANGER;
        hidden_switches_count(change);
    }
    /* The loader ends an interval without waking every idle CPU, and may be reading it by now. */
    if (slice->interval &&
        (slice->interval <= change->control->collected || slice->interval < cpu->left_asleep_into))
        slice->interval = interval;
    slice_end(change, &moment, whole, prev_is_dead);

    __u64 key = note_key(stamp, cpu->place);

    if (cpu->note_key != key)
        cpu->idle_note = ~0ULL;
    cpu->stamp = stamp;
    cpu->note_key = key;
    slice->interval = interval;
    slice->switch_count = next_switch_count;
    slice_begin(change, &moment, tid);
}
