/* Counts every target task: one program changes slice at each switch, and others follow forks,
 * execs and exits. Time around a switch that the kernel hides from BPF is "unattributed". */
#include "bpf/count/slice.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define TIMED_EVERY 251 /* switches; a prime, so as not to keep step with a pattern */
#define MAX_CONTROLLERS 32

static __always_inline bool turn_prepare(struct turn *turn)
{
    turn->cpu_number = bpf_get_smp_processor_id();
    turn->cpu = cpu_state_get(turn->cpu_number);
    turn->control = control_get();
    return turn->cpu && turn->control;
}

static __always_inline struct task_struct *current_task(void)
{
    return (struct task_struct *)bpf_get_current_task();
}

static __always_inline bool task_is_dead(struct task_struct *task, bool direct)
{
    if (bpf_core_field_exists(task->__state))
        return FIELD(direct, task, __state) & TASK_DEAD;
    return FIELD(direct, (struct task_struct___old *)task, state) & TASK_DEAD;
}

static __always_inline int handle_switch(struct task_struct *prev, struct task_struct *next,
                                         bool direct)
{
    struct turn turn = {.prev = prev, .next = next, .switching = true, .direct = direct};

    if (!turn_prepare(&turn))
        return 0;
    struct cpu_state *cpu = turn.cpu;
    __u64 timed_from = cpu->until_timed-- ? 0 : bpf_ktime_get_ns();

    cpu->statistics.switches++;
    if (cpu->busy)
        cpu->disturbed = true;
    else if (cpu->watched)
        slice_turn(&turn);
    if (task_is_dead(prev, direct))
        entry_close(turn.control, (__u64)prev);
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
    return handle_switch(prev, next, true);
}

/* For a kernel without its own BTF, or whose JIT can't follow kernel pointers. */
SEC("raw_tp/sched_switch")
int BPF_PROG(switch_probed, bool preempt, struct task_struct *prev, struct task_struct *next)
{
    return handle_switch(prev, next, false);
}

/* Ends the running task's slice and begins another. The loader runs this program on each watched
 * CPU, and retries on a result of 1. The same program is attached to renames and cgroup moves, so
 * it is verified once. Those hooks can be interrupted or preempted: `busy` keeps other runs out. */
SEC("raw_tp")
int split_slice(void *ctx)
{
    struct turn turn = {.prev = current_task()};

    if (!turn_prepare(&turn) || !turn.cpu->watched)
        return 0;
    if (turn.cpu->busy)
        return 1;
    *(volatile __u8 *)&turn.cpu->busy = true;
    barrier();
    turn.next = turn.prev;
    slice_turn(&turn);
    barrier();
    *(volatile __u8 *)&turn.cpu->busy = false;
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

static __always_inline void target_mark_inherit(struct control *control, struct task_struct *parent,
                                                struct task_struct *child)
{
    __u8 *mark = target_mark_find(BPF_CORE_READ(child, pid));
    bool final = *(volatile __u32 *)&control->initial_targets_listed;
    bool follows = setup.target_mode == TARGET_PROCESSES &&
                   (setup.inherit || BPF_CORE_READ(child, tgid) == BPF_CORE_READ(parent, tgid));

    if (!mark)
        return;
    if (follows && task_is_marked_target(control, parent, BPF_CORE_READ(parent, pid))) {
        __sync_fetch_and_add(&control->born, 1);
        *mark = MARK_BORN;
    } else {
        *mark = final ? MARK_STRANGER : MARK_UNKNOWN;
    }
}

/* Called at fork, while a task has its first name, and at exit, before the task loses its PIDs. */
static __always_inline struct task_entry *entry_open_if_target(struct control *control,
                                                               struct task_struct *task)
{
    __u64 cgroup;

    return task_owner(control, task, &cgroup, false) == OWNER_TARGET ? entry_open(control, task)
                                                                     : NULL;
}

SEC("raw_tp/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
    struct turn turn = {};
    __u64 key = (__u64)child;
    struct task_entry *left_behind = entry_find(key);

    if (!turn_prepare(&turn))
        return 0;
    if (left_behind) {
        entry_ship_or_lose(left_behind, turn.control, turn.cpu);
        bpf_map_delete_elem(&task_entries, &key);
    }
    if (target_is_tasks())
        target_mark_inherit(turn.control, parent, child);
    entry_open_if_target(turn.control, child);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    struct control *control = control_get();
    struct task_entry *entry = entry_find((__u64)task);

    if (!control)
        return 0;
    if (entry || (entry = entry_open_if_target(control, task)))
        entry->ended_ns = bpf_ktime_get_ns();
    if (target_is_tasks()) {
        __u8 *mark = target_mark_find(BPF_CORE_READ(task, pid));

        if (mark && *mark == MARK_BORN)
            __sync_fetch_and_add(&control->born, -1);
    }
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
    struct turn turn = {};
    struct task_entry *entry = entry_find((__u64)task);

    if (!entry || !turn_prepare(&turn))
        return 0;
    if (rename_is_exec(task)) {
        entry_ship_or_lose(entry, turn.control, turn.cpu);
        identity_read(&entry->who, turn.control, task);
        entry->who.image++; /* as the kernel is about to */
    }
    bpf_probe_read_kernel_str(entry->who.comm, COMM_SIZE, name);
    if (entry->who.tid == entry->who.pid)
        bpf_probe_read_kernel_str(entry->who.process_comm, COMM_SIZE, name);
    return 0;
}
