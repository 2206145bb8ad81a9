/* Counts inside one region; the loader loads a copy for each. Nothing here changes the task's
 * stack or registers. A return is matched to its call by the stack pointer, so a call that is left
 * by an exception or longjmp is noticed only later, and is counted as unfinished. */
#include "bpf/count/target.h"
#include "bpf/regions/call.h"
#include "bpf/sample/registers.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The places after calls to the function that have a probe, by their distance from its start. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(__u8));
} landings SEC(".maps");

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline bool is_target(struct task_struct *task, __u64 *cgroup)
{
    struct control *control = control_get();

    *cgroup = 0;
    if (control && region.measuring_pid)
        return visible_pid(control, task) == region.measuring_pid;
    return control && task_owner(control, task, cgroup, false) == OWNER_TARGET;
}

/* Whether reaching the start, with the stack pointer at `sp`, happens inside `call`. */
static __always_inline bool is_inside(const struct call *call, __u64 sp)
{
    if (sp > call->sp || (sp == call->sp && !region.loops_to_start))
        return false;
    return region.is_between || !calls_push_return_address() ||
           user_word(call->sp) == call->return_address;
}

SEC("uprobe")
int on_start(void *regs)
{
    struct task_struct *task = current_task();
    struct cpu_state *cpu = cpu_state_get(bpf_get_smp_processor_id());
    struct call *call = call_find(task);
    __u64 sp = stack_pointer(regs), cgroup;
    __u32 hits = hit_add();

    if (call && is_inside(call, sp)) {
        call->depth++;
        return 0;
    }
    if (call)
        call_abandon(call, task);
    if (!cpu || !is_target(task, &cgroup))
        return 0;
    bpf_map_update_elem(&calls, &task, (const void *)blank, BPF_NOEXIST);
    if (!(call = call_find(task))) {
        __sync_fetch_and_add(&region.lost_calls, 1);
        return 0;
    }
    call->sp = sp;
    call->cgroup = cgroup;
    call->hits = hits;
    call->return_address = calls_push_return_address() ? user_word(sp) : link_register(regs);

    __u64 distance = call->return_address - program_counter(regs);

    call->has_landing = bpf_map_lookup_elem(&landings, &distance) != NULL;
    call_open(call, task, cpu);
    return 0;
}

enum ending {
    BY_RETURN,
    BY_LEAVING,
    BY_LANDING,
};

static __always_inline bool ends_call(struct call *call, void *regs, enum ending ending)
{
    __u64 sp = stack_pointer(regs);

    if (ending == BY_LANDING)
        return program_counter(regs) == call->return_address &&
               sp == call->sp + calls_push_return_address() * sizeof(__u64);
    if (ending == BY_RETURN && region.is_between)
        return !call->depth--;
    /* A later call may have the stack pointer of one that was abandoned. */
    if (sp != call->sp || (calls_push_return_address() && user_word(sp) != call->return_address))
        return false;
    return ending == BY_RETURN || !call->has_landing;
}

static __always_inline int handle_end(void *regs, enum ending ending)
{
    struct task_struct *task = current_task();
    struct cpu_state *cpu = cpu_state_get(bpf_get_smp_processor_id());
    struct call *call = call_find(task);
    __u32 hits = hit_add();

    if (!cpu || !call || !ends_call(call, regs, ending))
        return 0;
    if (ending == BY_LEAVING)
        call->missed = true;
    call_close(call, task, cpu, hits);
    return 0;
}

SEC("uprobe")
int on_end(void *regs)
{
    return handle_end(regs, BY_RETURN);
}

/* A tail call into another file. Unless a probe waits for its return, the call ends here. */
SEC("uprobe")
int on_leave(void *regs)
{
    return handle_end(regs, BY_LEAVING);
}

SEC("uprobe")
int on_landing(void *regs)
{
    return handle_end(regs, BY_LANDING);
}

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *prev = (void *)context->args[1], *next = (void *)context->args[2];
    struct cpu_state *cpu = cpu_state_get(bpf_get_smp_processor_id());
    struct call *call = call_find(prev);

    if (setup.hide_one_in && bpf_get_prandom_u32() % setup.hide_one_in == 0)
        return 0;
    if (cpu && call && call->is_open)
        call_suspend(call, prev, cpu);
    if (cpu && (call = call_find(next)) && call->is_open)
        call_resume(call, next, cpu);
    return 0;
}

/* Attached to exits, and to the start of an exec. */
SEC("raw_tp")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = current_task();
    struct call *call = call_find(task);

    if (call &&
        (BPF_CORE_READ(task, flags) & PF_EXITING || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)))
        call_abandon(call, task);
    return 0;
}
