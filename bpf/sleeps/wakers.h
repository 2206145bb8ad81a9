/* Who is waking a task. In an interrupt the running task has nothing to do with it, and BPF can't
 * ask whether it is in one, so these programs note each one's start and end. */
#pragma once

#include "bpf/sleeps/cpu.h"

#define TIMER_SOFTIRQ 1
#define NET_RX_SOFTIRQ 3

#define NOTE(tracepoint, flag, value)                            \
    SEC("raw_tp/" #tracepoint)                                   \
    int on_##tracepoint(struct bpf_raw_tracepoint_args *context) \
    {                                                            \
        struct sleep_cpu *cpu = sleep_cpu_get();                 \
        if (cpu)                                                 \
            cpu->context.flag = (value);                         \
        return 0;                                                \
    }

NOTE(hrtimer_expire_entry, in_timer, true)
NOTE(hrtimer_expire_exit, in_timer, false)
NOTE(irq_handler_entry, in_handler, true)
NOTE(irq_handler_exit, in_handler, false)
NOTE(softirq_entry, softirq, context->args[0] + 1)

SEC("raw_tp/softirq_exit")
int on_softirq_exit(struct bpf_raw_tracepoint_args *context)
{
    struct sleep_cpu *cpu = sleep_cpu_get();

    if (!cpu)
        return 0;
    cpu->context.is_sending &= cpu->context.softirq != NET_RX_SOFTIRQ + 1;
    cpu->context.softirq = 0;
    return 0;
}

/* A packet for this machine is received at once, in a softirq on its sender's CPU. */
SEC("raw_tp/netif_rx")
int on_local_packet(void *context)
{
    struct sleep_cpu *cpu = sleep_cpu_get();

    if (cpu && !(cpu->context.in_timer | cpu->context.in_handler | cpu->context.softirq))
        cpu->context.is_sending = true;
    return 0;
}

static __always_inline enum woken_by waker_here(const struct cpu_context *here)
{
    if (here->in_timer || (!here->in_handler && here->softirq == TIMER_SOFTIRQ + 1))
        return WOKEN_BY_TIMER;
    if (here->in_handler || !(__u32)bpf_get_current_pid_tgid() ||
        (here->softirq && !(here->softirq == NET_RX_SOFTIRQ + 1 && here->is_sending)))
        return WOKEN_BY_INTERRUPT;
    return WOKEN_BY_TASK;
}
