/* What a run lost and what the run cost, as JSON. */
#include "recording/jsonl/lines.h"

static const struct jsonl_field loss_fields[] = {
    JSONL_FIELD(struct losses, tasks),
    JSONL_FIELD(struct losses, samples),
    JSONL_FIELD(struct losses, hidden_switches),
    {0},
};

/* Absent if 0, so that an older recording is reported as it always was. */
static const struct jsonl_field rare_loss_fields[] = {
    JSONL_FIELD(struct losses, cgroups),
    JSONL_FIELD(struct losses, command_lines),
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
    json_t *losses = jsonl_add_object(line, "lost");

    jsonl_set_fields(losses, loss_fields, lost);
    jsonl_set_fields(losses, rare_loss_fields, lost);
    for (const struct jsonl_field *field = rare_loss_fields; field->key; field++)
        if (!json_number_value(json_object_get(losses, field->key)))
            json_object_del(losses, field->key);
    jsonl_set_fields(jsonl_add_object(line, "cost"), cost_fields, cost);
}

void overhead_from_json(const struct node *line, struct losses *lost, struct cost *cost)
{
    jsonl_get_fields(node_get(line, "lost"), loss_fields, lost);
    jsonl_get_fields(node_get(line, "lost"), rare_loss_fields, lost);
    jsonl_get_fields(node_get(line, "cost"), cost_fields, cost);
}
