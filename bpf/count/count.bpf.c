/* Counts every target task: one program changes slice at each switch, and others follow forks,
 * execs and exits. Counts around a switch that the kernel hides from BPF are "unattributed". */
#include "bpf/count/census.h"
#include "bpf/count/command_line.h"
#include "bpf/count/slice.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define TIMED_EVERY 251 /* switches; a prime, so as not to keep step with a pattern */
#define MAX_CONTROLLERS 32

static __always_inline bool change_prepare(struct change *change)
{
    change->cpu_number = bpf_get_smp_processor_id();
    change->cpu = cpu_state_get(change->cpu_number);
    change->control = control_get();
    return change->cpu && change->control;
}

static __always_inline int handle_switch(bool preempt, struct task_struct *prev,
                                         struct task_struct *next, bool direct)
{
    struct change change = {.prev = prev, .next = next, .switching = true, .direct = direct};

    if (!change_prepare(&change))
        return 0;
    struct cpu_state *cpu = change.cpu;

    if (setup.hide_one_in && !((__u64)bpf_get_prandom_u32() * setup.hide_one_in >> 32))
        return 0;
    __u64 timed_from = cpu->until_timed-- ? 0 : bpf_ktime_get_ns();
    __u32 state = task_state(prev, direct);
    bool is_dead = state & TASK_DEAD;
    struct task_entry *entry;

    cpu->statistics.switches++;
    if (!cpu->busy && (is_dead || !switch_quietly(&change)))
        slice_change(&change, is_dead);
    if (TIMES_SLEEP && !preempt && state != TASK_RUNNING && (entry = entry_find((__u64)prev)))
        sleep_sums_add(entry, prev, sleep_state_of(state), run_queue_clock(prev, direct), direct);
    if (is_dead && (entry = entry_find((__u64)prev))) {
        /* Its times hold all that it ran and waited after its exit. */
        entry->ended_ns = bpf_ktime_get_ns();
        entry_close(entry, change.control);
    }
    if (timed_from) {
        cpu->until_timed = TIMED_EVERY - 1;
        cpu->statistics.timed_switches++;
        cpu->statistics.timed_ns += bpf_ktime_get_ns() - timed_from;
    }
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(switch_direct, bool preempt, struct task_struct *prev, struct task_struct *next)
{
    return handle_switch(preempt, prev, next, true);
}

/* For a kernel without its own BTF, or whose JIT can't follow kernel pointers. */
SEC("raw_tp/sched_switch")
int BPF_PROG(switch_probed, bool preempt, struct task_struct *prev, struct task_struct *next)
{
    return handle_switch(preempt, prev, next, false);
}

static __always_inline int handle_wakeup(struct task_struct *task, bool direct)
{
    struct task_entry *entry = TIMES_SLEEP ? entry_find((__u64)task) : NULL;

    if (entry && has_slept(&sleep_sums_of(entry)->last, task, direct))
        sleep_sums_add(entry, task, SLEEP_AWAKE, run_queue_clock(task, direct), direct);
    return 0;
}

/* Only with --off-cpu. Unlike sched_waking, this never fires while the task is leaving its CPU. */
SEC("tp_btf/sched_wakeup")
int BPF_PROG(wakeup_direct, struct task_struct *task)
{
    return handle_wakeup(task, true);
}

SEC("raw_tp/sched_wakeup")
int BPF_PROG(wakeup_probed, struct task_struct *task)
{
    return handle_wakeup(task, false);
}

/* Ends the running task's slice and begins another. The loader runs this program on each watched
 * CPU, and retries on a result of 1. The same program is attached to renames, cgroup moves and
 * exits, so it is verified once. Those hooks can be interrupted or preempted: `busy` keeps other
 * runs out. */
SEC("raw_tp")
int split_slice(void *ctx)
{
    struct change change = {.prev = current_task()};

    if (!change_prepare(&change))
        return 0;
    if (change.cpu->busy)
        return 1;
    *(volatile __u8 *)&change.cpu->busy = true;
    barrier();
    change.next = change.prev;
    slice_change(&change, false);
    barrier();
    *(volatile __u8 *)&change.cpu->busy = false;
    return 0;
}

/* A task that has exited may be freed at any moment. Its memory is believed only with the right
 * start time, and no more CPU time than has passed since the exit. */
static __always_inline bool totals_are_believed(const struct totals *totals,
                                                struct task_entry *entry, struct task_struct *task)
{
    return !entry->ended_ns ||
           (BPF_CORE_READ(task, start_time) == entry->who.started_ns &&
            totals->cpu_ns <= entry->end.cpu_ns + bpf_ktime_get_ns() - entry->ended_ns);
}

/* Brings an entry's totals up to date, for the loader to collect it. A task that has run since the
 * interval ended has done that itself, and has a new serial. */
SEC("raw_tp")
int BPF_PROG(settle_entry, struct task_struct *task, __u64 serial)
{
    struct task_entry *entry = entry_find((__u64)task);
    struct totals totals = {};

    if (!entry || entry->ran.serial != serial || entry->paused || entry->dead)
        return 0;
    totals_read(&totals, task, false);
    if (totals_are_believed(&totals, entry, task))
        entry->end = totals;
    return 0;
}

/* Returns 1 if that CPU has been idle since the counters were last read there, so that ending the
 * interval needn't wake it. The idle task's own count of switches shows even a hidden one. */
SEC("raw_tp")
int BPF_PROG(leave_asleep, __u32 cpu_number, __u32 interval)
{
    struct cpu_state *cpu = cpu_state_get(cpu_number);

    if (!cpu)
        return 0;
    struct task_struct *task = (struct task_struct *)cpu->slice.task;

    if (!task || BPF_CORE_READ(task, pid) || switch_count(task, false) != cpu->slice.switch_count ||
        cpu->stretch_start_switch != cpu->read_switch)
        return 0;
    cpu->left_asleep_into = interval;
    return 1;
}

SEC("iter/task")
int take_census(struct bpf_iter__task *context)
{
    struct control *control = control_get();
    struct task_struct *task = context->task;

    if (control && task)
        census_visit(control, task);
    return 0;
}

SEC("raw_tp")
int mark_ring(void *ctx)
{
    __u64 record = RECORD_MARK;

    return bpf_ringbuf_output(&task_ring, &record, sizeof(record), BPF_RB_NO_WAKEUP) != 0;
}

/* Notes the loader's PID namespace and cgroup controller. Run before anything is attached. */
SEC("raw_tp")
int introduce(void *ctx)
{
    struct control *control = control_get();

    if (!control)
        return 1;
    control->clock_ns = bpf_ktime_get_ns();
    control->moves = 1; /* so that no note is all zeros */
    control->word_size = WORD_SIZE;
    control->has_wait_time = has_wait_time();
    if (IN_NESTED_NAMESPACE) {
        struct pid *pid = BPF_CORE_READ(current_task(), thread_pid);

        control->namespace_level = BPF_CORE_READ(pid, level);

        struct upid *number = pid_number(pid, control->namespace_level);

        control->namespace = (__u64)BPF_CORE_READ(number, ns);
    }
    if (!TRACKS_CGROUPS || !setup.has_controller)
        return 0;
    for (__u32 i = 0; i < MAX_CONTROLLERS; i++) {
        if (cgroup_is_in_hierarchy(
                cgroup_of_controller(BPF_CORE_READ(current_task(), cgroups), i))) {
            control->controller = i;
            return 0;
        }
    }
    return 1;
}

static __always_inline void target_mark_inherit(const struct change *change,
                                                struct task_struct *parent,
                                                struct task_struct *child)
{
    struct control *control = change->control;
    __u8 *mark = target_mark_find(BPF_CORE_READ(child, pid));
    bool final = *(volatile __u32 *)&control->initial_targets_listed;
    /* io_uring's threads do the work of the thread that made them. */
    bool follows = setup.target_mode == TARGET_THREADS
                       ? BPF_CORE_READ(child, flags) & PF_IO_WORKER
                       : setup.inherit || BPF_CORE_READ(child, tgid) == BPF_CORE_READ(parent, tgid);

    if (!mark)
        return;
    if (follows && task_is_marked_target(control, parent, BPF_CORE_READ(parent, pid))) {
        change->cpu->births++;
        *mark = MARK_BORN;
    } else {
        *mark = final ? MARK_STRANGER : MARK_UNKNOWN;
    }
}

/* Sends an entry that must change even if the ring is full. */
static __always_inline void entry_ship_or_lose(struct task_entry *entry,
                                               const struct change *change)
{
    struct cpu_state *cpu = change->cpu;

    if (!entry_ship(entry, change->control)) {
        totals_add_change(&cpu->unlisted[entry->ran.interval & 1], &entry->start, &entry->end);
        cpu->statistics.lost_slices++;
    }
    entry->ran.interval = 0;
}

/* Unlike sched_process_fork, this fires for the threads that the kernel makes for a process too. A
 * new target gets its entry here, so that its totals count from 0 even if it first runs unseen. */
SEC("raw_tp/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *child)
{
    struct change change = {};
    struct task_entry *entry = entry_find((__u64)child);
    __u64 cgroup;

    if (!change_prepare(&change))
        return 0;
    if (entry) {
        entry_ship_or_lose(entry, &change);
        entry_delete(change.control, (__u64)child);
    }
    note_forget(BPF_CORE_READ(child, pid));
    if (target_is_tasks())
        target_mark_inherit(&change, current_task(), child);
    if (task_owner(change.control, child, &cgroup, false) == OWNER_TARGET &&
        (entry = entry_open(change.control, child))) {
        entry->paused = !change.control->interval;
        if (SENDS_COMMAND_LINES && entry->who.tid == entry->who.pid)
            command_line_send(child, false);
    }
    return 0;
}

/* Any task may have moved, so no note holds any more. The kernel makes one move at a time. */
SEC("raw_tp/cgroup_attach_task")
int on_move(void *ctx)
{
    struct control *control = control_get();

    if (control)
        control->moves++;
    return 0;
}

/* Runs after split_slice, which leaves the entry its totals, in case the last switch is hidden. */
SEC("raw_tp/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    struct cpu_state *cpu = cpu_state_get(bpf_get_smp_processor_id());
    struct task_entry *entry = entry_find((__u64)task);

    if (!cpu)
        return 0;
    if (TIMES_SLEEP && entry)
        sleep_sums_add(entry, task, SLEEP_AWAKE, 0, false);
    if (entry)
        entry->ended_ns = bpf_ktime_get_ns();
    /* Before Linux 6.16 the process's memory has gone by now. */
    if (SENDS_COMMAND_LINES && entry && entry->who.tid == entry->who.pid)
        command_line_send(task, true);
    if (target_is_tasks()) {
        __u8 *mark = target_mark_find(BPF_CORE_READ(task, pid));

        if (mark && *mark == MARK_BORN)
            cpu->deaths++;
    }
    return 0;
}

SEC("raw_tp/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
    if (SENDS_COMMAND_LINES && entry_find((__u64)task))
        command_line_send(task, false);
    return 0;
}

/* Does what the task's last switch would have done, had it not been hidden. */
SEC("raw_tp/sched_process_free")
int BPF_PROG(on_free, struct task_struct *task)
{
    struct control *control = control_get();
    struct task_entry *entry = entry_find((__u64)task);

    if (!control || !entry || entry->dead)
        return 0;
    if (!entry->paused)
        totals_read(&entry->end, task, false);
    entry_close(entry, control);
    return 0;
}

/* An exec renames its task just after the point of no return, where perf's enable_on_exec starts
 * too. Unlike sched_process_exec, task_rename fires while the task still has its old name. */
static __always_inline bool rename_is_exec(struct task_struct *task)
{
    return task == current_task() && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* Runs before split_slice. The command becomes a target at its exec. An exec also gives a thread
 * its leader's TID, so with -t the mark of that TID is set afresh. */
SEC("raw_tp/task_rename")
int BPF_PROG(before_rename, struct task_struct *task)
{
    struct control *control = control_get();
    __u8 *mark = target_mark_find(BPF_CORE_READ(task, pid));

    if (!control || !mark || !rename_is_exec(task))
        return 0;
    if (control->exec_pid && (__u32)visible_pid(control, task) == control->exec_pid) {
        control->exec_pid = 0;
        *mark = MARK_PRESENT;
    } else if (setup.target_mode == TARGET_THREADS) {
        *mark = entry_find((__u64)task) ? MARK_PRESENT : MARK_STRANGER;
    }
    return 0;
}

/* Runs after split_slice. Renames the entry; an exec first sends the entry under its old name. */
SEC("raw_tp/task_rename")
int BPF_PROG(after_rename, struct task_struct *task, const char *name)
{
    struct change change = {};
    struct task_entry *entry = entry_find((__u64)task);

    if (!entry || !change_prepare(&change))
        return 0;
    if (rename_is_exec(task)) {
        if (TIMES_SLEEP)
            sleep_sums_add(entry, task, SLEEP_AWAKE, 0, false);
        entry->ends_at_exec = true;
        entry_ship_or_lose(entry, &change);
        entry->ends_at_exec = false;
        sleep_sums_start(entry, task, SLEEP_AWAKE, 0);
        identity_read(&entry->who, change.control, task);
        entry->who.image++; /* as the kernel is about to */
        note_forget(BPF_CORE_READ(task, pid));
        if (entry->paused ||
            !entry_restart_here(entry, change.cpu, change.cpu_number, entry->who.cgroup))
            entry->start = entry->end;
    }
    bpf_probe_read_kernel_str(entry->who.comm, COMM_SIZE, name);
    if (entry->who.tid == entry->who.pid)
        bpf_probe_read_kernel_str(entry->who.process_comm, COMM_SIZE, name);
    return 0;
}
