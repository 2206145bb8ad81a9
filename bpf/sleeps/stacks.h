/* Takes a task's stacks, and gives each an ID. The loader is sent a stack once in each interval. */
#pragma once

#include "bpf/count/identity.h"
#include "bpf/sample/mapping_changes.h"
#include "bpf/sample/unwind.h"
#include "bpf/sleeps/cpu.h"

#define SENT_SLOTS 8192

/* A cache: a collision only sends a stack again. */
__u64 sent_stacks[SENT_SLOTS] = {};

/* The loader sets its size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} sleep_stacks SEC(".maps");

static __always_inline __u64 wake_loader_if_crowded(void *ring)
{
    return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >
                   bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 4
               ? BPF_RB_FORCE_WAKEUP
               : BPF_RB_NO_WAKEUP;
}

/* `stack` has room for `room` frames. `hash` holds all else that the frames' meaning rests on. */
static __always_inline __u64 stack_send(struct sample_value *stack, __u64 hash, __u64 room)
{
    for (__u64 i = 0; i < room && i < *(volatile __u32 *)&stack->depth; i++)
        hash = mix(hash + 1, stack->frames[i]);
    __u64 id = hash | 2, depth = *(volatile __u32 *)&stack->depth;
    __u64 *sent = &sent_stacks[hash / 4 % SENT_SLOTS], stamp = id + sleep_control.round;

    if (!depth)
        return STACK_UNKNOWN;
    /* Or the compiler checks a copy, and older verifiers don't learn the bound. */
    barrier_var(depth);
    if (depth > room)
        return STACK_UNKNOWN;
    if (*sent == stamp)
        return id;
    stack->event = EVENT_OF_SLEEP;
    stack->period = id;
    if (!bpf_ringbuf_output(&sleep_stacks, stack, SAMPLE_VALUE_SIZE(depth),
                            wake_loader_if_crowded(&sleep_stacks)))
        *sent = stamp;
    return id;
}

static __always_inline __u64 kernel_stack_send(struct sample_value *stack, long bytes)
{
    stack->depth = stack->kernel_depth = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
    return stack_send(stack, 0, SAMPLE_CHAIN_FRAMES);
}

static __always_inline __u64 kernel_stack_of_current(void *context, __u64 *room)
{
    struct sample_value *stack = (struct sample_value *)room;

    return kernel_stack_send(
        stack, bpf_get_stack(context, stack->frames, SAMPLE_CHAIN_FRAMES * sizeof(__u64), 0));
}

/* Of a task that is on no CPU. The kernel leaves out its innermost functions. */
static __always_inline __u64 kernel_stack_of_sleeper(struct task_struct *task, __u64 *room)
{
    struct sample_value *stack = (struct sample_value *)room;

    return kernel_stack_send(
        stack, bpf_get_task_stack(task, stack->frames, SAMPLE_CHAIN_FRAMES * sizeof(__u64), 0));
}

static __always_inline bool has_user_stack(struct task_struct *task)
{
    return !sample_options.no_user && user_stack_start(task);
}

/* NULL if their place isn't known. */
static __always_inline void *user_registers_of(struct task_struct *task)
{
    return user_registers_at
               ? BPF_CORE_READ((struct task_struct___sampled *)task, stack) + user_registers_at
               : NULL;
}

static __always_inline __u64 user_stack_of_current(void *context, struct task_struct *task,
                                                   bool unwinds)
{
    struct scratch *scratch = scratch_get();
    struct control *control = control_get();
    __u32 number = bpf_get_smp_processor_id();
    struct sample_cpu *cpu = bpf_map_lookup_elem(&sample_cpus, &number);

    if (!has_user_stack(task))
        return STACK_ABSENT;
    if (!scratch || !control || !cpu)
        return STACK_UNKNOWN;
    struct sample_value *stack = (struct sample_value *)scratch->sample;
    void *regs = user_registers_of(task);

    identity_read(&stack->who, control, task);
    stack->first_ns = bpf_ktime_get_ns();
    stack->event = EVENT_OF_SLEEP;
    stack->period = mix(stack->first_ns, stack->who.thread_id) | 2; /* if the loader finishes it */
    stack->depth = stack->kernel_depth = 0;
    announce(stack);
    scratch->walk.first_sp = user_stack_start(task);
    if (unwinds && regs && scratch->walk.first_sp >> 32) {
        walk_start(&scratch->walk, regs);
        scratch->address = scratch->walk.pc;
        stack->end = unwind(scratch, cpu);
    } else {
        __u64 room = user_frames_to_trust(task);
        long bytes = bpf_get_stack(context, stack->frames, room * sizeof(__u64), BPF_F_USER_STACK);

        stack->depth = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
        stack->end = unwinds || stack->depth == room ? STACK_CUT : STACK_OPEN;
    }
    if (stack->end == STACK_NEEDS_LOADER)
        return stack->period;
    return stack_send(stack,
                      mix(mix(stack->who.process_id, stack->who.image), mapping_changes(task)) +
                          stack->end,
                      SAMPLE_FRAMES);
}
