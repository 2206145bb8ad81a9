/* What a run lost and what the run cost, as JSON. */
#include "recording/jsonl/lines.h"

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

void overhead_to_json(json_t *line, const struct losses *lost, const struct cost *cost)
{
    jsonl_set_fields(jsonl_add_object(line, "lost"), loss_fields, lost);
    if (lost->cgroups)
        json_object_set_new(jsonl_add_object(line, "lost"), "cgroups", jsonl_count(lost->cgroups));
    jsonl_set_fields(jsonl_add_object(line, "cost"), cost_fields, cost);
}

void overhead_from_json(const struct node *line, struct losses *lost, struct cost *cost)
{
    jsonl_get_fields(node_get(line, "lost"), loss_fields, lost);
    jsonl_get_count(node_get(node_get(line, "lost"), "cgroups"), &lost->cgroups);
    jsonl_get_fields(node_get(line, "cost"), cost_fields, cost);
}
