#include "model/overhead.h"

#include "base/memory.h"
#include "recording/jsonl/value.h"

static const struct jsonl_field loss_fields[] = {
    JSONL_FIELD(struct losses, tasks),
    JSONL_FIELD(struct losses, samples),
    JSONL_FIELD(struct losses, hidden_switches),
    {0},
};

static const struct jsonl_field cost_fields[] = {
    JSONL_FIELD(struct cost, loader_cpu_ns),
    JSONL_FIELD(struct cost, bpf_ns),
    JSONL_FIELD(struct cost, switches),
    JSONL_FIELD(struct cost, counter_reads),
    JSONL_FIELD(struct cost, resident_bytes),
    JSONL_FIELD(struct cost, kernel_bytes),
    {0},
};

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

void overhead_to_json(json_t *line, const struct losses *lost, const struct cost *cost)
{
    jsonl_set_fields(jsonl_add_object(line, "lost"), loss_fields, lost);
    jsonl_set_fields(jsonl_add_object(line, "cost"), cost_fields, cost);
}

void overhead_from_json(const json_t *line, struct losses *lost, struct cost *cost)
{
    jsonl_get_fields(json_object_get(line, "lost"), loss_fields, lost);
    jsonl_get_fields(json_object_get(line, "cost"), cost_fields, cost);
}
