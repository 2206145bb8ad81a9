#include "model/overhead.h"

void losses_add(struct losses *sum, const struct losses *losses)
{
    sum->tasks += losses->tasks;
    sum->samples += losses->samples;
    sum->hidden_switches += losses->hidden_switches;
}

void cost_add(struct cost *sum, const struct cost *cost)
{
    sum->loader_cpu_ns += cost->loader_cpu_ns;
    sum->bpf_ns += cost->bpf_ns;
    sum->switches += cost->switches;
    sum->counter_reads += cost->counter_reads;
    if (cost->resident_bytes > sum->resident_bytes)
        sum->resident_bytes = cost->resident_bytes;
    if (cost->kernel_bytes > sum->kernel_bytes)
        sum->kernel_bytes = cost->kernel_bytes;
}
