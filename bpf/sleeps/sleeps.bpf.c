/* Sums the targets' sleeps by their stacks, and by what ended them.
 *
 * A sleep's length is known only at its end, but a user stack can be read only while its task runs.
 * So stacks are taken at the start of each sleep while a CPU's budget lasts. Past that, a sleep is
 * judged when it ends, and one that is kept gets its user stack as its system call returns. */
#include "bpf/count/sleep.h"
#include "bpf/count/target.h"
#include "bpf/sleeps/stacks.h"
#include "bpf/sleeps/wakers.h"

#include <bpf/bpf_tracing.h>

#define NS_PER_STACK 500000 /* of a CPU's budget */
#define BURST_OF_STACKS 200
#define PENDING_SLOTS 8192

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __s32 watched_pid = 0; /* or 0 for every target */
const volatile __u64 blank[sizeof(struct sleeper) / sizeof(__u64)] = {};

/* The TIDs with a pending sleep. After a collision, the next switch finds it, without a stack. */
volatile __u32 pending_tids[PENDING_SLOTS] = {};
/* Only the loader's thread lists the sleepers. */
__u64 listed_stack[KERNEL_STACK_WORDS];
struct sleep_under_way listed_sleep;

/* The loader sets the sizes. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(struct sleeper));
} sleepers SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(struct sleep_key));
    __uint(value_size, sizeof(struct sleep_sum));
} sleeps_even SEC(".maps"), sleeps_odd SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} sleep_records SEC(".maps");

static __always_inline struct sleeper *sleeper_find(struct task_struct *task)
{
    return bpf_map_lookup_elem(&sleepers, &task);
}

static __always_inline bool is_watched(struct task_struct *task)
{
    struct control *control = control_get();

    return control && (!watched_pid || visible_pid(control, task) == watched_pid);
}

static __always_inline struct sleeper *sleeper_add(struct task_struct *task)
{
    bpf_map_update_elem(&sleepers, &task, (const void *)blank, BPF_NOEXIST);
    struct sleeper *sleeper = sleeper_find(task);

    if (!sleeper)
        __sync_fetch_and_add(&sleep_control.lost, 1);
    return sleeper;
}

static __always_inline bool pending_add_to(void *sums, struct sleeper *sleeper,
                                           struct control *control, struct task_struct *task)
{
    struct sleep_sum *sum = bpf_map_lookup_elem(sums, &sleeper->key);

    if (!sum) {
        bpf_map_update_elem(sums, &sleeper->key, (const void *)blank, BPF_NOEXIST);
        if (!(sum = bpf_map_lookup_elem(sums, &sleeper->key)))
            return false;
        identity_read(&sum->who, control, task);
    }
    sum->amount.ns += sleeper->amount.ns;
    sum->amount.count += sleeper->amount.count;
    sum->amount.sampled_ns += sleeper->amount.sampled_ns;
    return true;
}

/* The loader may have counted the first part of a sleep from before the interval, so it gets such a
 * one by itself. */
static __always_inline void pending_add(struct sleeper *sleeper, struct task_struct *task)
{
    struct control *control = control_get();

    sleeper->has_pending = false;
    if (!control ||
        (!sleeper->mark_ns &&
         pending_add_to(sleep_control.round & 1 ? (void *)&sleeps_odd : (void *)&sleeps_even,
                        sleeper, control, task)))
        return;
    struct sleep_record *record = bpf_ringbuf_reserve(&sleep_records, sizeof(*record), 0);

    if (!record) {
        __sync_fetch_and_add(&sleep_control.lost, 1);
        return;
    }
    record->key = sleeper->key;
    record->sum.amount = sleeper->amount;
    record->mark_ns = sleeper->mark_ns;
    identity_read(&record->sum.who, control, task);
    bpf_ringbuf_submit(record, wake_loader_if_crowded(&sleep_records));
}

static __always_inline bool pending_is_here(const struct sleeper *sleeper, struct task_struct *task)
{
    return program_counter(user_registers_of(task)) == sleeper->user_pc;
}

static __always_inline void key_fill(struct sleep_key *key, const struct sleeper *sleeper,
                                     struct task_struct *task, enum sleep_state state)
{
    *key = (struct sleep_key){
        .thread_id = lasting_id(BPF_CORE_READ(task, start_time), BPF_CORE_READ(task, pid)),
        .image = BPF_CORE_READ(task, self_exec_id),
        .is_blocked = state == SLEEP_BLOCKED,
        .kernel_stack = sleeper->kernel_stack,
        .user_stack = sleeper->user_stack,
        .woken_by = sleeper->woken_by,
    };
}

/* Moves the sleeper on to `now`. Returns whether a sleep has ended that is to be kept, which is
 * then in its `key` and `amount`. */
static __always_inline bool sleep_end(struct sleeper *sleeper, struct task_struct *task,
                                      const struct sleep_mark *now)
{
    __u64 ns = sleep_between(&sleeper->last, now), mark_ns = sleeper->last.ns;
    enum sleep_state state = sleeper->last.state;
    struct control *control = control_get();

    sleeper->last = *now;
    barrier();
    bool is_old = mark_ns < sleep_control.boundary_ns;
    bool is_sampled = ns < LONG_SLEEP_NS && !is_old && sleeper->user_stack == STACK_UNKNOWN;

    if (!ns || !control || (is_sampled && (__u64)bpf_get_prandom_u32() * LONG_SLEEP_NS >> 32 >= ns))
        return false;
    if (sleeper->has_pending) /* its task ran unseen */
        pending_add(sleeper, task);
    key_fill(&sleeper->key, sleeper, task, state);
    sleeper->mark_ns = is_old ? mark_ns : 0;
    sleeper->amount =
        is_sampled
            ? (struct sleep_amount){LONG_SLEEP_NS, (LONG_SLEEP_NS + ns / 2) / ns, LONG_SLEEP_NS}
            : (struct sleep_amount){ns, 1, 0};
    if (sleeper->woken_by == WOKEN_BY_TASK) {
        struct task_struct *waker = (struct task_struct *)sleeper->waker;

        sleeper->key.waker_pid = visible_pid(control, waker);
        if (sleeper->key.waker_pid)
            BPF_CORE_READ_STR_INTO(&sleeper->key.waker_comm, waker, comm);
    }
    return true;
}

static __always_inline void sleeper_forget_sleep(struct sleeper *sleeper)
{
    sleeper->kernel_stack = sleeper->user_stack = STACK_UNKNOWN;
    sleeper->woken_by = WOKEN_UNSEEN;
}

/* Blocked sleeps have a budget of their own, as those in page faults end in no system call. */
static __always_inline bool budget_take(struct sleep_cpu *cpu, enum sleep_state state, __u64 now)
{
    __u64 *spent = state == SLEEP_BLOCKED ? &cpu->budget_ns[1] : &cpu->budget_ns[0];

    if (*spent < now + BURST_OF_STACKS * NS_PER_STACK) {
        *spent = (*spent > now ? *spent : now) + NS_PER_STACK;
        return true;
    }
    if (!sleep_control.is_hurried)
        sleep_control.is_hurried = notify(0, 0, 0);
    return !sleep_control.may_defer;
}

/* The counting programs have just seen this switch, so a target has an entry. */
static __always_inline struct sleeper *sleeper_of_outgoing(struct task_struct *task)
{
    struct sleeper *sleeper = sleeper_find(task);
    struct task_entry *entry = sleeper ? NULL : entry_find((__u64)task);

    if (entry && !entry->paused && is_watched(task) && (sleeper = sleeper_add(task)))
        sleeper->last.sleeps = task->nvcsw;
    return sleeper;
}

static __always_inline int handle_switch(void *context, bool preempt, struct task_struct *prev,
                                         bool unwinds)
{
    struct sleep_cpu *cpu = sleep_cpu_get();
    __u32 kernel_state = task_state(prev, true);
    enum sleep_state state = sleep_state_of(kernel_state);
    struct sleeper *sleeper;
    struct sleep_mark now;

    if (!cpu)
        return 0;
    cpu->context = (struct cpu_context){};
    if (kernel_state & TASK_DEAD && (sleeper = sleeper_find(prev)) && sleeper->has_pending)
        pending_add(sleeper, prev);
    if (preempt || state == SLEEP_AWAKE || kernel_state & TASK_DEAD ||
        !(sleeper = sleeper_of_outgoing(prev)))
        return 0;
    sleep_mark_read(&now, prev, state, run_queue_clock(prev, true), true);

    /* One system call can sleep several times, all with the same user stack. */
    bool is_wanted =
        budget_take(cpu, state, now.ns) || (sleeper->has_pending && pending_is_here(sleeper, prev));
    __u64 user_stack = is_wanted && !cpu->scratch_is_busy
                           ? user_stack_of_current(context, prev, unwinds)
                           : STACK_UNKNOWN;

    if (sleeper->has_pending && pending_is_here(sleeper, prev))
        sleeper->key.user_stack = user_stack;
    if (sleep_end(sleeper, prev, &now) ||
        sleeper->has_pending) /* the first if a wake-up was hidden */
        pending_add(sleeper, prev);
    sleeper_forget_sleep(sleeper);
    sleeper->user_stack = user_stack;
    if (user_stack != STACK_UNKNOWN)
        sleeper->kernel_stack = kernel_stack_of_current(context, cpu->kernel_stack);
    return 0;
}

static __always_inline int handle_return(void *context, bool unwinds)
{
    __u32 tid = bpf_get_current_pid_tgid();

    if (pending_tids[tid % PENDING_SLOTS] != tid)
        return 0;
    struct task_struct *task = current_task();
    struct sleeper *sleeper = sleeper_find(task);
    struct sleep_cpu *cpu = sleep_cpu_get();

    pending_tids[tid % PENDING_SLOTS] = 0;
    if (!cpu || !sleeper || !sleeper->has_pending)
        return 0;
    if (!cpu->scratch_is_busy && pending_is_here(sleeper, task)) {
        *(volatile __u32 *)&cpu->scratch_is_busy = true;
        sleeper->key.user_stack = user_stack_of_current(context, task, unwinds);
        *(volatile __u32 *)&cpu->scratch_is_busy = false;
    }
    pending_add(sleeper, task);
    return 0;
}

/* Of each pair, the loader loads the one that goes with its sampling program. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev)
{
    return handle_switch(ctx, preempt, prev, false);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch_unwind, bool preempt, struct task_struct *prev)
{
    return handle_switch(ctx, preempt, prev, true);
}

SEC("raw_tp/sys_exit")
int on_return(void *context)
{
    return handle_return(context, false);
}

SEC("raw_tp/sys_exit")
int on_return_unwind(void *context)
{
    return handle_return(context, true);
}

/* Runs where the wake-up comes from. sched_wakeup may follow on another CPU. */
SEC("raw_tp/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
    struct sleeper *sleeper = sleeper_find(task);
    struct sleep_cpu *cpu = sleeper ? sleep_cpu_get() : NULL;

    if (sleeper && cpu) {
        sleeper->waker = (__u64)current_task();
        sleeper->woken_by = waker_here(&cpu->context);
    }
    return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
    struct sleeper *sleeper = sleeper_find(task);
    struct sleep_cpu *cpu = sleep_cpu_get();
    struct sleep_mark now;

    if (!sleeper || !cpu || !has_slept(&sleeper->last, task, true))
        return 0;
    sleep_mark_read(&now, task, SLEEP_AWAKE, run_queue_clock(task, true), true);
    if (sleep_end(sleeper, task, &now)) {
        if (sleeper->key.kernel_stack == STACK_UNKNOWN)
            sleeper->key.kernel_stack = kernel_stack_of_sleeper(task, cpu->kernel_stack);
        if (sleeper->key.user_stack == STACK_UNKNOWN && !has_user_stack(task))
            sleeper->key.user_stack = STACK_ABSENT;
        /* The loader has the stack of a sleep that it has listed, and soon forgets that sleep. */
        if (sleeper->key.user_stack == STACK_UNKNOWN && sleep_control.may_defer &&
            user_registers_at && !sleeper->mark_ns) {
            sleeper->user_pc = program_counter(user_registers_of(task));
            sleeper->has_pending = true;
            pending_tids[(__u32)task->pid % PENDING_SLOTS] = task->pid;
        } else {
            pending_add(sleeper, task);
        }
    }
    sleeper_forget_sleep(sleeper);
    return 0;
}

SEC("raw_tp/sched_process_free")
int BPF_PROG(on_free, struct task_struct *task)
{
    bpf_map_delete_elem(&sleepers, &task);
    return 0;
}

/* The loader runs this, so as to learn from its own stack where every task's registers are. */
SEC("raw_tp")
int find_user_registers(void *context)
{
    __u64 user_pc = 0;

    if (bpf_get_stack(context, &user_pc, sizeof(user_pc), BPF_F_USER_STACK) > 0)
        user_registers_seek(BPF_CORE_READ((struct task_struct___sampled *)current_task(), stack),
                            user_pc);
    return 0;
}

static __always_inline bool describe_sleep(struct sleeper *sleeper, struct task_struct *task,
                                           struct control *control)
{
    struct sleep_record *record = &listed_sleep.record;
    struct sleep_mark last = sleeper->last, end;

    sleep_mark_read(&end, task, SLEEP_AWAKE, 0, true);
    end.ns = sleep_control.boundary_ns;
    record->mark_ns = last.ns;
    listed_sleep.task = (__u64)task;
    record->sum.amount = (struct sleep_amount){.ns = sleep_between(&last, &end)};
    key_fill(&record->key, sleeper, task, last.state);
    record->key.woken_by = WOKEN_NOT_YET;
    identity_read(&record->sum.who, control, task);
    if (record->key.kernel_stack == STACK_UNKNOWN)
        record->key.kernel_stack = kernel_stack_of_sleeper(task, listed_stack);
    if (record->key.user_stack == STACK_UNKNOWN && !has_user_stack(task))
        record->key.user_stack = STACK_ABSENT;
    listed_sleep.walk.first_sp = user_stack_start(task);
    walk_start(&listed_sleep.walk, user_registers_of(task));
    /* If the task has woken meanwhile, the stacks may be of anything. */
    if (*(volatile __u64 *)&sleeper->last.ns != last.ns || last.ns > end.ns)
        return false;
    sleeper->kernel_stack = record->key.kernel_stack;
    return true;
}

/* Lists each sleep that is under way. One from before the watch began counts from the boundary. */
SEC("iter/task")
int list_sleepers(struct bpf_iter__task *context)
{
    struct control *control = control_get();
    struct task_struct *task = context->task;
    __u64 cgroup;

    if (!control || !task)
        return 0;
    __u32 kernel_state = task_state(task, true);
    enum sleep_state state = sleep_state_of(kernel_state);
    struct sleeper *sleeper = sleeper_find(task);

    if (task_owner(control, task, &cgroup, false) != OWNER_TARGET || !is_watched(task)) {
        if (sleeper)
            bpf_map_delete_elem(&sleepers, &task);
        return 0;
    }
    if (state == SLEEP_AWAKE || kernel_state & (TASK_DEAD | TASK_NEW))
        return 0;
    if (!sleeper && (sleeper = sleeper_add(task)) && !sleeper->last.ns) {
        sleep_mark_read(&sleeper->last, task, state, 0, true);
        sleeper->last.ns = sleep_control.boundary_ns - 1;
    }
    listed_sleep.cgroup = setup.track_cgroups ? cgroup : 0;
    if (sleeper && describe_sleep(sleeper, task, control))
        bpf_seq_write(context->meta->seq, &listed_sleep, sizeof(listed_sleep));
    return 0;
}
