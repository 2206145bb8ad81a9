/* Runs at each overflow of the sampling event, and sums the sample into the tables. The kernel
 * skips this program, silently, while the interrupted task is inside a BPF map system call. */
#include "vmlinux/sample.h"
#include "bpf/count/narrow.h"
#include "bpf/count/observer.h"
#include "bpf/sample/mapping_changes.h"
#include "bpf/sample/unwind.h"

#define THREAD_SLOTS 8192
#define MAX_IPC 16
#define LOWEST_CONTEXT_MARK ((__u64)-4095) /* PERF_CONTEXT_MAX */

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* A cache, which needs no cleaning when a task ends. A collision costs a sample its IPC. */
volatile struct last_counts last_counts[THREAD_SLOTS] = {};

static __always_inline bool is_target(struct control *control, struct cpu_state *cpu,
                                      struct task_struct *task)
{
    __u64 cgroup;

    /* The slice's task differs from the running task inside a switch, and after a hidden switch. */
    if (cpu->slice.task == (__u64)task)
        return cpu->slice.owner == OWNER_TARGET;
    return task_owner(control, task, &cgroup, false) == OWNER_TARGET;
}

static __always_inline void read_counts(struct sample_value *sample, struct cpu_state *cpu)
{
    __u64 thread = mix(sample->who.thread_id, sample->who.image), cycles, instructions;
    volatile struct last_counts *last = &last_counts[thread % THREAD_SLOTS];

    sample->cycles = sample->instructions = 0;
    if (sample->event || !running_task_is_target(cpu) ||
        !running_task_counts(cpu, &cycles, &instructions))
        return;
    __s64 more_cycles = cycles - last->cycles,
          more_instructions = instructions - last->instructions;

    if (last->thread == thread && more_cycles > 0 && more_instructions >= 0 &&
        more_instructions <= more_cycles * MAX_IPC) {
        sample->cycles = more_cycles;
        sample->instructions = more_instructions;
    }
    last->thread = thread;
    last->cycles = cycles;
    last->instructions = instructions;
}

static __always_inline __u64 walk(void *context, __u64 *frames, __u64 room, __u64 flags)
{
    long bytes = bpf_get_stack(context, frames, room * sizeof(__u64), flags);

    /* For a precise event most kernels copy perf's chain, where a mark heads each mode's frames. */
    if (sample_options.precise && bytes > 0 && frames[0] >= LOWEST_CONTEXT_MARK)
        bytes = bpf_get_stack(context, frames, room * sizeof(__u64), flags | 1 /* to skip */);
    return bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
}

static __always_inline void follow_frame_pointers(void *context, struct sample_value *sample)
{
    __u64 kernel = *(volatile __u32 *)&sample->kernel_depth;

    barrier_var(kernel);
    if (kernel > SAMPLE_CHAIN_FRAMES)
        return;
    __u64 room = user_frames_to_trust(current_task());
    __u64 user = walk(context, sample->frames + kernel, room, BPF_F_USER_STACK);

    sample->depth = kernel + user;
    sample->end = user == room ? STACK_CUT : STACK_OPEN;
}

/* The registers with which the task left user mode, or NULL. */
static __always_inline void *user_registers(void *context, struct task_struct___sampled *task)
{
    void *stack = BPF_CORE_READ(task, stack);
    __u64 user_pc[1] = {};

    if (!user_registers_at && walk(context, user_pc, 1, BPF_F_USER_STACK))
        user_registers_seek(stack, user_pc[0]);
    return user_registers_at ? stack + user_registers_at : NULL;
}

static __always_inline void unwind_user_stack(void *context, const struct tables *tables,
                                              struct scratch *scratch)
{
    struct sample_value *sample = (struct sample_value *)scratch->sample;
    struct task_struct___sampled *task = (void *)current_task();
    void *regs = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, regs);

    scratch->walk.first_sp = user_stack_start(task);
    if (!scratch->walk.first_sp) {
        sample->end = STACK_WHOLE;
        return;
    }
    if (scratch->walk.first_sp >> 32 == 0) { /* a 32-bit program */
        follow_frame_pointers(context, sample);
        sample->end = STACK_CUT;
        return;
    }
    /* A precise sample's address doesn't go with its other registers. */
    if (sample->kernel_depth || sample_options.precise)
        regs = user_registers(context, task);
    if (!regs) {
        sample->end = STACK_BROKEN;
        return;
    }
    walk_start(&scratch->walk, regs);
    sample->end = unwind(scratch, tables->cpu);
}

static __always_inline void read_stack(void *context, const struct tables *tables,
                                       struct scratch *scratch, __u64 address, bool unwinds)
{
    struct sample_value *sample = (struct sample_value *)scratch->sample;

    if (address >= sample_options.kernel_start)
        sample->kernel_depth = walk(context, sample->frames, SAMPLE_CHAIN_FRAMES, 0);
    sample->depth = sample->kernel_depth;
    if (address >= sample_options.kernel_start && !sample->depth)
        sample->end = unwinds ? STACK_BROKEN : STACK_OPEN;
    else if (sample->depth == SAMPLE_CHAIN_FRAMES)
        sample->end = STACK_CUT;
    else if (unwinds)
        unwind_user_stack(context, tables, scratch);
    else if (!sample_options.no_user)
        follow_frame_pointers(context, sample);
    if (!sample->depth && sample->end != STACK_NEEDS_LOADER)
        tables->cpu->lost.stacks++;
}

/* Returns a hash of the frames. */
static __always_inline __u64 read_frames(void *context, const struct tables *tables,
                                         struct scratch *scratch, __u64 address, bool unwinds)
{
    struct sample_value *sample = (struct sample_value *)scratch->sample;

    scratch->address = address;
    if (sample_options.stacks)
        read_stack(context, tables, scratch, address, unwinds);
    /* The loader has the sample. It still needs an entry, for the thread of the branch records. */
    if (sample->end == STACK_NEEDS_LOADER) {
        sample->samples = sample->period = sample->cycles = sample->instructions = 0;
        sample->depth = 0;
        return 0;
    }
    /* A walk starts where the interrupt arrived, which is after a precise address. */
    sample->frames[0] = address;
    if (!sample->depth) {
        sample->depth = 1;
        sample->kernel_depth = address >= sample_options.kernel_start;
    }
    __u64 hash = sample->end;

    for (__u64 i = 0;
         i < (sample_options.stacks ? SAMPLE_FRAMES : 1) && i < *(volatile __u32 *)&sample->depth;
         i++)
        hash = mix(hash + 1, sample->frames[i]);
    return hash;
}

static __always_inline void read_branches(void *context, const struct tables *tables,
                                          struct branch_stack *stack,
                                          const struct sample_value *sample)
{
    long bytes = bpf_read_branch_records(context, stack->records, sizeof(stack->records), 0);

    if (bytes <= 0)
        return;
    stack->key.thread_id = sample->who.thread_id;
    stack->key.image = sample->who.image;
    branches_add(tables, stack, quotient(bytes, sizeof(struct branch_record)), sample->first_ns);
}

/* Returning 0 keeps the kernel from writing a sample of its own. */
static __always_inline int take_sample(struct bpf_perf_event_data_kern *context, bool unwinds)
{
    struct task_struct *task = current_task();
    struct cpu_state *cpu = cpu_state_get(bpf_get_smp_processor_id());
    struct control *control = control_get();
    struct scratch *scratch = scratch_get();
    struct tables tables;

    if (!cpu || !control || !scratch || !is_target(control, cpu, task) ||
        !tables_find(&tables, bpf_get_smp_processor_id()))
        return 0;
    struct sample_value *sample = (struct sample_value *)scratch->sample;
    __u64 address = program_counter(BPF_CORE_READ(context, regs));

    identity_read(&sample->who, control, task);
    sample->event =
        sample_options.several_events ? BPF_CORE_READ(context, event, attr.aux_watermark) : 0;
    read_counts(sample, cpu);
    sample->samples = 1;
    sample->period = BPF_CORE_READ(context, data, period);
    sample->first_ns = bpf_ktime_get_ns();
    announce(sample);

    struct sample_key key = {
        .thread_id = sample->who.thread_id, .image = sample->who.image, .event = sample->event};

    /* A late interrupt can land in the excluded mode. The sample's branches are still sound. */
    sample->depth = sample->kernel_depth = 0;
    sample->end = STACK_OPEN;
    if (!is_excluded(address))
        key.hash = read_frames(context, &tables, scratch, address, unwinds);
    key.hash = mix(key.hash, mix(0, mapping_changes(task)));

    if (sample_add(&tables, &key, sample) && sample_options.branches)
        read_branches(context, &tables, &scratch->branches, sample);
    notify_if_crowded(&tables);
    return 0;
}

/* The loader loads one of the two. This one has no calls, which the JIT of MIPS lacks. */
SEC("perf_event")
int on_sample(struct bpf_perf_event_data_kern *context)
{
    return take_sample(context, false);
}

SEC("perf_event")
int on_sample_unwind(struct bpf_perf_event_data_kern *context)
{
    return take_sample(context, true);
}
