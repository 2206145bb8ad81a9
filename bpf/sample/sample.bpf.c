/* Runs at each overflow of the sampling event, and sums the sample into the tables. The kernel
 * skips this program, silently, while the interrupted task is inside a BPF map system call. */
#include "vmlinux/sample.h"
#include "bpf/count/observer.h"
#include "bpf/sample/mapping_changes.h"
#include "bpf/sample/tables.h"

#define THREAD_SLOTS 8192
#define PROCESS_SLOTS 4096
#define MAX_IPC 16
#define LOWEST_CONTEXT_MARK ((__u64)-4095) /* PERF_CONTEXT_MAX */

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct scratch {
    struct branch_stack branches;
    /* With room for the deepest kernel and user stacks together. */
    __u64 sample[SAMPLE_VALUE_SIZE(SAMPLE_KERNEL_FRAMES + SAMPLE_FRAMES) / sizeof(__u64)];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

/* Caches, which need no cleaning when a task ends. A collision costs a sample its IPC, or sends a
 * notice twice. */
volatile struct last_counts last_counts[THREAD_SLOTS] = {};
__u64 announced[PROCESS_SLOTS] = {};

#define TRY_PC(arch, field)                                           \
    if (bpf_core_field_exists(((struct pt_regs___##arch *)0)->field)) \
    return BPF_CORE_READ((struct pt_regs___##arch *)regs, field)

static __always_inline __u64 program_counter(void *regs)
{
    TRY_PC(x86, ip);
    TRY_PC(arm64, pc);
    TRY_PC(riscv, epc);
    TRY_PC(powerpc, nip);
    TRY_PC(mips, cp0_epc);
    return 0;
}

static __always_inline bool is_target(struct control *control, struct cpu_state *cpu,
                                      struct task_struct *task)
{
    __u64 cgroup;

    /* The slice's task differs from the running task inside a switch, and after a hidden switch. */
    if (cpu->slice.task == (__u64)task)
        return cpu->slice.owner == OWNER_TARGET;
    return task_owner(control, task, &cgroup, false) == OWNER_TARGET;
}

static __always_inline void announce(const struct sample_value *sample)
{
    __u64 process = mix(sample->who.process_id, sample->who.image);
    __u64 *slot = &announced[process % PROCESS_SLOTS];

    if (*slot != process && notify(sample->who.pid, process, sample->first_ns))
        *slot = process;
}

static __always_inline void read_counts(struct sample_value *sample, struct cpu_state *cpu)
{
    __u64 thread = mix(sample->who.thread_id, sample->who.image), cycles, instructions;
    volatile struct last_counts *last = &last_counts[thread % THREAD_SLOTS];

    sample->cycles = sample->instructions = 0;
    if (!running_task_is_target(cpu) || !running_task_counts(cpu, &cycles, &instructions))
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

static __always_inline void read_stack(void *context, const struct tables *tables,
                                       struct sample_value *sample, __u64 address)
{
    __u64 kernel = 0, user = 0;

    if (address >= KERNEL_START)
        kernel = walk(context, sample->frames, SAMPLE_KERNEL_FRAMES, 0);
    barrier_var(kernel);
    if (kernel > SAMPLE_KERNEL_FRAMES)
        return;
    if (!sample_options.no_user)
        user = walk(context, sample->frames + kernel, SAMPLE_FRAMES, BPF_F_USER_STACK);
    if (address >= KERNEL_START ? !kernel : !user) {
        tables->cpu->lost.stacks++;
        sample->frames[0] = address;
        return;
    }
    /* The chain starts where the interrupt arrived, which is after the precise address. */
    if (sample_options.precise)
        sample->frames[0] = address;
    sample->kernel_depth = kernel;
    sample->depth = kernel + user < SAMPLE_FRAMES ? kernel + user : SAMPLE_FRAMES;
}

/* Returns a hash of the frames. */
static __always_inline __u64 read_frames(void *context, const struct tables *tables,
                                         struct sample_value *sample, __u64 address)
{
    __u64 hash = 0;

    sample->frames[0] = address;
    sample->depth = 1;
    sample->kernel_depth = address >= KERNEL_START;
    if (!sample_options.stacks)
        return address;
    read_stack(context, tables, sample, address);
    for (__u64 i = 0; i < SAMPLE_FRAMES && i < *(volatile __u32 *)&sample->depth; i++)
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
    branches_add(tables, stack, (__u64)bytes / sizeof(struct branch_record), sample->first_ns);
}

/* Returning 0 keeps the kernel from writing a sample of its own. */
SEC("perf_event")
int on_sample(struct bpf_perf_event_data_kern *context)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct cpu_state *cpu = cpu_state_get(bpf_get_smp_processor_id());
    struct control *control = control_get();
    __u32 zero = 0;
    struct scratch *scratch = bpf_map_lookup_elem(&scratches, &zero);
    struct tables tables;

    if (!cpu || !control || !scratch || !is_target(control, cpu, task) ||
        !tables_find(&tables, bpf_get_smp_processor_id()))
        return 0;
    struct sample_value *sample = (struct sample_value *)scratch->sample;
    __u64 address = program_counter(BPF_CORE_READ(context, regs));

    identity_read(&sample->who, control, task);
    read_counts(sample, cpu);
    sample->samples = 1;
    sample->period = BPF_CORE_READ(context, data, period);
    sample->first_ns = bpf_ktime_get_ns();
    announce(sample);

    struct sample_key key = {.thread_id = sample->who.thread_id, .image = sample->who.image};

    /* A late interrupt can land in the excluded mode. The sample's branches are still sound. */
    sample->depth = 0;
    if (!is_excluded(address))
        key.hash = read_frames(context, &tables, sample, address);
    key.hash = mix(key.hash, mix(0, mapping_changes(task)));

    if (sample_add(&tables, &key, sample) && sample_options.branches)
        read_branches(context, &tables, &scratch->branches, sample);
    notify_if_crowded(&tables);
    return 0;
}
