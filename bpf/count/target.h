/* Whether a task is a target: a task that the user asked to count. For -p, -t and a command, the
 * answer is kept as a mark for each TID. */
#pragma once

#include "bpf/count/cgroup.h"
#include "bpf/count/identity.h"

enum target_mark {
    MARK_UNKNOWN,
    MARK_STRANGER,
    MARK_PRESENT, /* a target that was not forked from another during the run */
    MARK_BORN,    /* a target forked during the run; one of a CPU's `births` */
};

static __always_inline bool target_is_tasks(void)
{
    return setup.target_mode == TARGET_PROCESSES || setup.target_mode == TARGET_THREADS;
}

static __always_inline __u8 *target_mark_find(__u32 global_tid)
{
    __u32 word = (global_tid & setup.tid_mask) / 8;
    __u8 *marks = bpf_map_lookup_elem(&target_marks, &word);

    if (!marks)
        return NULL;
    /* Or clang makes an OR of the addition, which the verifier refuses on a pointer. */
    barrier_var(marks);
    return marks + global_tid % 8;
}

static __always_inline bool task_is_marked_target(struct control *control, struct task_struct *task,
                                                  __u32 global_tid)
{
    __u8 *mark = target_mark_find(global_tid);

    if (!mark)
        return false;
    if (*mark != MARK_UNKNOWN)
        return *mark != MARK_STRANGER;

    bool final = *(volatile __u32 *)&control->initial_targets_listed;
    __u32 key = visible_tid(
        control, setup.target_mode == TARGET_THREADS ? task : BPF_CORE_READ(task, group_leader));

    if (bpf_map_lookup_elem(&initial_pids, &key)) {
        *mark = MARK_PRESENT;
        return true;
    }
    if (final)
        *mark = MARK_STRANGER;
    return false;
}

/* A reaped task has lost its PIDs but may run once more. By then a visible task has an entry. */
static __always_inline bool task_is_visible(struct control *control, struct task_struct *task,
                                            bool direct)
{
    if (!IN_NESTED_NAMESPACE)
        return true;
    if (!FIELD(direct, task, thread_pid))
        return entry_find((__u64)task);
    return visible_tid(control, task);
}

/* Gives a target's cgroup too, when cgroups are tracked. */
static __always_inline enum owner task_owner(struct control *control, struct task_struct *task,
                                             __u64 *cgroup, bool direct)
{
    __u32 global_tid = FIELD(direct, task, pid);

    *cgroup = 0;
    if (!global_tid)
        return setup.count_idle ? OWNER_IDLE : OWNER_STRANGER;
    if (target_is_tasks() && !task_is_marked_target(control, task, global_tid))
        return OWNER_STRANGER;
    if (setup.target_mode == TARGET_VISIBLE && !task_is_visible(control, task, direct))
        return setup.count_outside ? OWNER_OUTSIDE : OWNER_STRANGER;
    if (TRACKS_CGROUPS && !cgroup_look_up(control, task, cgroup, direct))
        return OWNER_STRANGER;
    return OWNER_TARGET;
}
