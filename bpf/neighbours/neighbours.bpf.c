/* Blames the time that targets spend ready to run on whatever their CPU ran meanwhile, or on the
 * CPU limit (a cgroup's quota) that held them back. The work at a switch doesn't grow with the
 * number of waiters. A wait that is under way when watching starts counts from then. */
#include "bpf/count/sleep.h"
#include "bpf/neighbours/blame.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u32 next_parity = 0;
__u64 roll[ROLL_CAPACITY] = {};

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
    bool preempted = context->args[0];
    struct task_struct *prev = (void *)context->args[1], *next = (void *)context->args[2];
    __u32 number = bpf_get_smp_processor_id();
    struct wait_cpu *cpu = watched_cpu(number);
    struct control *control = control_get();
    __u64 now = 0;

    if (!cpu || !control)
        return 0;
    if (anyone_waits(cpu)) {
        now = bpf_ktime_get_ns();
        settle(cpu, control, prev, now);
        if (cpu->running != (__u64)prev)
            drop_wait(cpu, prev, now);
        struct waiter *waiter = waiting(next);

        if (waiter)
            wait_end(&cpu->sums, waiter, now);
    }
    cpu->running = (__u64)next;
    cpu->stretch_ns = 0;

    __u32 state = preempted ? TASK_RUNNING : task_state(prev, false);

    if (state == TASK_DEAD)
        bpf_map_delete_elem(&waiters, &prev);
    else if (state == TASK_RUNNING && is_watched(control, prev))
        wait_begin(cpu, number, prev, now ? now : bpf_ktime_get_ns());
    return 0;
}

static __always_inline int wake(struct task_struct *task)
{
    struct control *control = control_get();

    if (!control || !is_watched(control, task))
        return 0;
    __u32 number = task_cpu(task);
    struct wait_cpu *cpu = watched_cpu(number);

    if (cpu && cpu->running != (__u64)task)
        wait_begin(cpu, number, task, bpf_ktime_get_ns());
    return 0;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
    return wake((void *)context->args[0]);
}

SEC("raw_tp/sched_wakeup_new")
int on_first_wakeup(struct bpf_raw_tracepoint_args *context)
{
    return wake((void *)context->args[0]);
}

SEC("raw_tp/sched_migrate_task")
int on_migration(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (void *)context->args[0];
    struct waiter *waiter = waiting(task);
    __u32 number = context->args[1];

    if (!waiter || waiter->cpu == number)
        return 0;
    struct wait_cpu *cpu = watched_cpu(number);
    __u64 now = bpf_ktime_get_ns();

    waiter_leave(waiter, now);
    waiter->cpu = number;
    if (cpu)
        waiter_join(waiter, cpu, task, 0, now);
    else
        waiter->since_ns = 0;
    return 0;
}

/* The loader runs this program on each watched CPU: first to start, then to end each interval. */
SEC("raw_tp")
int end_interval(void)
{
    __u32 number = bpf_get_smp_processor_id();
    struct wait_cpu *cpu = bpf_map_lookup_elem(&wait_cpus, &number);
    struct task_struct *task = current_task();
    struct control *control = control_get();

    if (!cpu || !control)
        return 0;
    if (!cpu->watched)
        cpu->running = (__u64)task;
    settle(cpu, control, task, bpf_ktime_get_ns());
    cpu->ended = cpu->sums;
    cpu->sums = (struct wait_sums){};
    cpu->parity = next_parity;
    cpu->watched = true;
    return 0;
}

/* A task that is already starved begins no wait, so at the start the loader calls the roll of each
 * CPU. Lists the CPU's fair-class tasks in `roll`, and returns their number. */
SEC("raw_tp")
int call_roll(void)
{
    struct task_struct___queued *task = (void *)current_task();
    struct rq *rq = NULL;
    int count;

    if (!bpf_core_field_exists(task->se.cfs_rq) || !bpf_core_field_exists(rq->cfs_tasks))
        return 0;
    rq = BPF_CORE_READ(task, se.cfs_rq, rq);
    struct list_head *head = &rq->cfs_tasks, *node = BPF_CORE_READ(head, next);

    for (count = 0; count < ROLL_CAPACITY && node && node != head; count++) {
        roll[count] = (__u64)node - bpf_core_field_offset(task->se.group_node);
        node = BPF_CORE_READ(node, next);
    }
    return count;
}

/* Begins the wait of one task in `roll`. Runs on that task's CPU, so no switch can intervene. */
SEC("raw_tp")
int answer_roll(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (void *)roll[context->args[0] % ROLL_CAPACITY];
    __u32 number = bpf_get_smp_processor_id();
    struct wait_cpu *cpu = watched_cpu(number);

    if (!cpu || task == current_task() || task_cpu(task) != number ||
        task_state(task, false) != TASK_RUNNING)
        return 0;
    wake(task);
    /* Another CPU may have taken the task meanwhile. */
    if (task_cpu(task) != number)
        drop_wait(cpu, task, bpf_ktime_get_ns());
    return 0;
}
