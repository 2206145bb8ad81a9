/* Who a task is, as the loader's PID namespace sees it. */
#pragma once

#include "bpf/count/maps.h"

static __always_inline struct upid *pid_number(struct pid *pid, __u32 level)
{
    return (void *)pid + bpf_core_field_offset(pid->numbers) +
           level * bpf_core_type_size(struct upid);
}

/* 0 for a task that the loader can't see, or that has been reaped. */
static __always_inline __s32 visible_tid(struct control *control, struct task_struct *task)
{
    if (!IN_NESTED_NAMESPACE)
        return BPF_CORE_READ(task, pid);
    struct pid *pid = BPF_CORE_READ(task, thread_pid);

    if (!pid || BPF_CORE_READ(pid, level) < control->namespace_level)
        return 0;
    struct upid *number = pid_number(pid, control->namespace_level);

    return (__u64)BPF_CORE_READ(number, ns) == control->namespace ? BPF_CORE_READ(number, nr) : 0;
}

static __always_inline __s32 visible_pid(struct control *control, struct task_struct *task)
{
    return visible_tid(control, BPF_CORE_READ(task, group_leader));
}

/* 53 bits, which any JSON reader keeps exactly. */
static __always_inline __u64 lasting_id(__u64 started_ns, __u32 global_pid)
{
    return (started_ns * 0x9e3779b97f4a7c15ULL + global_pid * 0xc2b2ae3d27d4eb4fULL) >> 11 | 1;
}

static __always_inline __u64 process_id_of(struct task_struct *task)
{
    return lasting_id(BPF_CORE_READ(task, group_leader, start_time), BPF_CORE_READ(task, tgid));
}

static __always_inline void identity_read_process_name(struct task_identity *who,
                                                       struct task_struct *task)
{
    BPF_CORE_READ_STR_INTO(&who->process_comm, task, group_leader, comm);
}

/* Fills in all but the cgroup. The bytes after the end of a name are not cleared. */
static __always_inline void identity_read(struct task_identity *who, struct control *control,
                                          struct task_struct *task)
{
    who->started_ns = BPF_CORE_READ(task, start_time);
    who->thread_id = lasting_id(who->started_ns, BPF_CORE_READ(task, pid));
    who->process_id = process_id_of(task);
    who->image = BPF_CORE_READ(task, self_exec_id);
    who->tid = visible_tid(control, task);
    who->pid = visible_pid(control, task);
    who->ppid = visible_pid(control, BPF_CORE_READ(task, real_parent));
    BPF_CORE_READ_STR_INTO(&who->comm, task, comm);
    identity_read_process_name(who, task);
}
