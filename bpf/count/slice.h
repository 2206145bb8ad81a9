/* Ends the slice in progress on this CPU, charges it, and begins the next. */
#pragma once

#include "bpf/count/entry.h"
#include "bpf/count/estimate.h"
#include "bpf/count/pieces.h"
#include "bpf/count/target.h"

/* A stretch ends at the first switch after this long, to bound what a hidden switch can take. */
#define MAX_CARRY_NS 1000000

/* A turn is one change of slice. `switching` and `direct` are constants in each program. */
struct turn {
    struct control *control;
    struct cpu_state *cpu;
    __u32 cpu_number;
    struct task_struct *prev, *next; /* the same task, unless switching */
    bool switching, direct;
};

/* What becomes of the counters at a turn. */
enum outcome {
    OUTCOME_CARRIED, /* the stretch goes on, so the counts wait for a later read */
    OUTCOME_READ,
    OUTCOME_SAMPLED, /* read, and short enough to stand for the unread stretches */
    OUTCOME_UNREAD,
};

static __always_inline void slice_begin(const struct turn *turn, __u64 now)
{
    struct slice *slice = &turn->cpu->slice;
    struct task_struct *next = turn->next;

    slice->task = (__u64)next;
    slice->start_ns = now;
    if (slice->owner != OWNER_TARGET)
        return;
    slice->involuntary_switches = FIELD(turn->direct, next, nivcsw);
    slice->minor_faults = FIELD(turn->direct, next, min_flt);
    slice->major_faults = FIELD(turn->direct, next, maj_flt);
    if (has_wait_time()) {
        slice->run_delay = FIELD(turn->direct, next, sched_info.run_delay);
        slice->arrivals = FIELD(turn->direct, next, sched_info.pcount);
    }
}

/* The kernel adds a wait to run_delay when the task arrives on a CPU, or earlier if the task is
 * moved while waiting. So count from the task's last slice, unless it has since run unwatched. */
static __always_inline __u64 slice_wait(const struct turn *turn, struct task_entry *entry)
{
    struct slice *slice = &turn->cpu->slice;

    if (!has_wait_time())
        return 0;
    __u64 run_delay = FIELD(turn->direct, turn->prev, sched_info.run_delay);
    __u64 before = slice->run_delay;

    if (entry) {
        if (entry->arrivals == slice->arrivals)
            before = entry->run_delay;
        entry->run_delay = run_delay;
        entry->arrivals = FIELD(turn->direct, turn->prev, sched_info.pcount);
    }
    return run_delay - before;
}

static __always_inline void slice_charge_usage(const struct turn *turn,
                                               struct usage_counts *account,
                                               struct task_entry *entry, __u64 slice_ns)
{
    struct slice *slice = &turn->cpu->slice;
    struct task_struct *prev = turn->prev;
    __u64 involuntary = FIELD(turn->direct, prev, nivcsw) - slice->involuntary_switches;
    __u64 major = FIELD(turn->direct, prev, maj_flt) - slice->major_faults;
    __u64 faults = FIELD(turn->direct, prev, min_flt) - slice->minor_faults + major;
    __u64 wait_ns = slice_wait(turn, entry);

    account->wait_ns += wait_ns;
    account->involuntary_switches += involuntary;
    account->faults += faults;
    account->major_faults += major;
    if (!entry)
        return;
    entry->usage.cpu_ns += slice_ns;
    entry->usage.switches += turn->switching;
    entry->usage.wait_ns += wait_ns;
    entry->usage.involuntary_switches += involuntary;
    entry->usage.faults += faults;
    entry->usage.major_faults += major;
    entry->user_ticks = FIELD(turn->direct, prev, utime);
    entry->system_ticks = FIELD(turn->direct, prev, stime);
    entry->last_cpu = turn->cpu_number;

    __u32 migrations = FIELD(turn->direct, prev, se.nr_migrations);

    if (entry->migrations != migrations) {
        entry->migrations = migrations;
        entry->usage.migrations++;
        account->migrations++;
    }
}

static __always_inline void slice_charge_counters(struct cpu_state *cpu, kind_t *kind,
                                                  struct usage_counts *usage, __u64 *block,
                                                  enum outcome outcome, __u64 stretch_ns)
{
    if (ESTIMATES && cpu->fast)
        free_reads_update(usage, stretch_ns);
    if (ESTIMATES && outcome == OUTCOME_UNREAD) {
        unread_add(block, kind, stretch_ns);
        return;
    }
    counters_add(block, cpu, kind);
    if (!ESTIMATES)
        return;
    unread_of(block, kind)->borrowed += cpu->unread_stretches;
    if (outcome == OUTCOME_SAMPLED)
        measured_stretch_add(block, cpu, kind);
}

static __always_inline void entry_charge_counters(const struct turn *turn, kind_t *kind,
                                                  struct task_entry *entry, enum outcome outcome,
                                                  __u64 stretch_ns)
{
    struct cpu_state *cpu = turn->cpu;

    slice_charge_counters(cpu, kind, &entry->usage, entry->blocks + kind->block, outcome,
                          stretch_ns);
    if (ESTIMATES)
        spent_update(&entry->usage, FIELD(turn->direct, turn->prev, pid), cpu->slice.interval);
    if (outcome == OUTCOME_UNREAD)
        return;
    entry->cycles += cpu->delta[kind->cycles];
    entry->instructions += cpu->delta[kind->instructions];
}

/* After a hidden switch, several tasks shared the slice, and only the first and last are known. If
 * either is counted, the slice goes to the targets' account but to no entry, and both entries are
 * flagged. Returns whether the last task is a target. */
static __always_inline bool slice_take_hidden(const struct turn *turn)
{
    struct cpu_state *cpu = turn->cpu;
    struct task_entry *first = entry_find(cpu->slice.task);
    enum owner last = task_owner(turn->control, turn->prev, &cpu->slice.cgroup, false);

    cpu->hides_switches = true;
    if (cpu->slice.owner == OWNER_STRANGER && last != OWNER_TARGET)
        return false;
    cpu->statistics.hidden_switches++;
    cpu->slice.owner = OWNER_TARGET;
    if (first && first->ran.interval == cpu->slice.interval)
        first->usage.partial = true;
    else if (first)
        first->missed = true;
    return last == OWNER_TARGET;
}

static __always_inline void slice_charge(const struct turn *turn, kind_t *kind,
                                         enum outcome outcome, bool hidden, __u64 now)
{
    struct cpu_state *cpu = turn->cpu;
    bool has_entry = hidden ? slice_take_hidden(turn) : cpu->slice.owner == OWNER_TARGET;
    __u64 owner = cpu->slice.owner;

    if (owner >= OWNER_STRANGER)
        return;

    struct task_entry *entry =
        has_entry ? entry_for_slice(turn->control, cpu, turn->cpu_number, turn->prev) : NULL;
    /* Older verifiers lose the bound above if clang spilled the value before testing it. */
    barrier_var(owner);
    struct account *account = &cpu->accounts[(entry ? entry->ran.interval : cpu->slice.interval) &
                                             1][owner % ACCOUNT_COUNT];
    __u64 slice_ns = now - cpu->slice.start_ns, stretch_ns = now - cpu->stretch_start_ns;
    bool counted = setup.has_counters && outcome != OUTCOME_CARRIED;

    account->usage.cpu_ns += slice_ns;
    account->usage.switches += turn->switching;
    pieces_add(cpu, owner, &account->usage, hidden ? NULL : entry, slice_ns);
    if (counted)
        slice_charge_counters(cpu, kind, &account->usage, account->block, outcome, stretch_ns);
    if (hidden && entry)
        entry->usage.partial = true;
    if (hidden || !has_entry)
        return;
    slice_charge_usage(turn, &account->usage, entry, slice_ns);
    if (!entry)
        cpu->statistics.lost_slices++;
    else if (counted)
        entry_charge_counters(turn, kind, entry, outcome, stretch_ns);
}

static __always_inline bool row_goes_on(const struct slice *slice, enum owner owner, __u32 tgid,
                                        __u64 cgroup)
{
    return !setup.rows_by_thread && slice->owner == OWNER_TARGET && owner == OWNER_TARGET &&
           (!setup.rows_by_process || slice->tgid == tgid) &&
           (!setup.rows_by_cgroup || slice->cgroup == cgroup);
}

/* A switch between uncounted tasks needs no read. But a hidden switch makes everything since the
 * last read "unattributed", so a CPU that has hidden a switch reads about once a millisecond. */
static __always_inline void skips_renew(struct cpu_state *cpu, __u64 now)
{
    cpu->skip_run = now - cpu->slice.start_ns < MAX_CARRY_NS / 2 ? cpu->skip_run * 2 + 1 : 0;
    cpu->skips_left = cpu->hides_switches ? cpu->skip_run : ~0U;
}

/* Reads the counters if the ending stretch or the next stretch needs a read. */
static __always_inline enum outcome stretch_end(const struct turn *turn, kind_t *kind, bool forced,
                                                bool next_measured, __u64 now)
{
    struct cpu_state *cpu = turn->cpu;
    bool is_short = ESTIMATES && !((now - cpu->stretch_start_ns) >> LONG_STRETCH_SHIFT);
    bool unread = is_short && !cpu->measured;

    if (unread)
        cpu->unread_stretches++;
    if (unread && !next_measured && !forced)
        return OUTCOME_UNREAD;
    if (unread)
        now = counters_warm(turn->cpu_number, kind);
    counters_read(cpu, turn->cpu_number, kind, now);
    if (!unread)
        return is_short && !forced ? OUTCOME_SAMPLED : OUTCOME_READ;

    __u64 *pool = cpu->accounts[cpu->slice.interval & 1][ACCOUNT_UNREAD].block;

    counters_add(pool, cpu, kind);
    unread_of(pool, kind)->stretches += cpu->unread_stretches;
    cpu->unread_stretches = 0;
    return OUTCOME_UNREAD;
}

/* The fast path of slice_turn, in straight-line code that takes half the time: no read is due, the
 * interval is the same and the entry is current. Otherwise returns false and changes nothing. */
static __always_inline bool slice_turn_unread(const struct turn *turn, enum owner owner,
                                              __u64 cgroup, __u64 now)
{
    struct cpu_state *cpu = turn->cpu;
    struct slice *slice = &cpu->slice;
    __u64 interval = slice->interval, last_owner = slice->owner, random = cpu->random;
    __u64 stretch_ns = now - cpu->stretch_start_ns;
    __u32 tgid = FIELD(turn->direct, turn->next, tgid);
    struct task_entry *entry = NULL;
    bool ends_stretch = setup.has_counters && !row_goes_on(slice, owner, tgid, cgroup);

    if (ends_stretch && !ESTIMATES)
        return false;
    if ((interval ^ *(volatile __u32 *)&turn->control->interval) | cpu->disturbed ||
        last_owner >= OWNER_STRANGER || owner == OWNER_STRANGER || stretch_ns > MAX_CARRY_NS ||
        (ESTIMATES && cpu->window_switches >= WINDOW_SWITCHES - 1))
        return false;
    if (ends_stretch &&
        (cpu->measured | stretch_ns >> EARNING_SHIFT ||
         stretch_choose(cpu, &random, owner, FIELD(turn->direct, turn->next, pid), interval)))
        return false;
    if (last_owner == OWNER_TARGET) {
        entry = entry_find((__u64)turn->prev);
        if (!entry || !entry_fits_slice(entry, cpu, turn->cpu_number) ||
            entry->ran.interval != interval)
            return false;
    }
    barrier_var(last_owner);
    struct account *account = &cpu->accounts[interval & 1][last_owner % ACCOUNT_COUNT];
    __u64 slice_ns = now - slice->start_ns;

    account->usage.cpu_ns += slice_ns;
    account->usage.switches++;
    pieces_add(cpu, last_owner, &account->usage, entry, slice_ns);
    if (entry)
        slice_charge_usage(turn, &account->usage, entry, slice_ns);
    if (ESTIMATES)
        cpu->window_switches++;
    if (ends_stretch) {
        kind_t *kind = kind_of(cpu);

        unread_add(account->block, kind, stretch_ns);
        if (entry)
            unread_add(entry->blocks + kind->block, kind, stretch_ns);
        cpu->unread_stretches++;
        cpu->random = random;
        cpu->stretch_start_ns = now;
    }
    slice->owner = owner;
    slice->tgid = tgid;
    slice->cgroup = cgroup;
    slice_begin(turn, now);
    return true;
}

static __always_inline void slice_turn(const struct turn *turn)
{
    struct cpu_state *cpu = turn->cpu;
    struct slice *slice = &cpu->slice;
    __u64 cgroup;
    enum owner owner = task_owner(turn->control, turn->next, &cgroup, turn->direct);
    bool hidden = slice->task != (__u64)turn->prev;

    if (turn->switching && !hidden && owner == OWNER_STRANGER && slice->owner == OWNER_STRANGER &&
        cpu->skips_left) {
        cpu->skips_left--;
        slice->task = (__u64)turn->next;
        return;
    }

    __u64 now = bpf_ktime_get_ns();

    if (turn->switching && !hidden && slice_turn_unread(turn, owner, cgroup, now))
        return;
    __u32 interval = *(volatile __u32 *)&turn->control->interval;
    __u32 tgid = FIELD(turn->direct, turn->next, tgid);
    bool forced = !turn->switching || hidden || slice->interval != interval;
    kind_t *kind = kind_of(cpu);
    enum outcome outcome = OUTCOME_CARRIED;
    enum choice measured = cpu->measured;

    /* A slice from before the first interval, or from before its CPU went offline. */
    if (slice->interval <= turn->control->collected) {
        slice->owner = OWNER_STRANGER;
        hidden = false;
        cpu->measured = CHOICE_DUE;
    }
    if (ESTIMATES)
        pace_update(cpu, now);
    if (setup.has_counters && (forced || !row_goes_on(slice, owner, tgid, cgroup) ||
                               now - cpu->stretch_start_ns > MAX_CARRY_NS)) {
        measured = !ESTIMATES || forced || slice->owner == OWNER_STRANGER
                       ? CHOICE_DUE
                       : stretch_choose(cpu, &cpu->random, owner,
                                        FIELD(turn->direct, turn->next, pid), interval);
        outcome = stretch_end(turn, kind, forced, measured, now);
    }
    if (cpu->disturbed) {
        cpu->disturbed = false;
        hidden = true;
    }
    slice_charge(turn, kind, outcome, hidden, now);

    if (outcome != OUTCOME_CARRIED) {
        cpu->stretch_start_ns = now;
        cpu->measured = measured;
        if (outcome != OUTCOME_UNREAD)
            cpu->unread_stretches = 0;
    }
    if (owner == OWNER_STRANGER)
        skips_renew(cpu, now);
    slice->owner = owner;
    slice->interval = interval;
    slice->tgid = tgid;
    slice->cgroup = cgroup;
    slice_begin(turn, now);
}
