#include "model/snapshot.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/neighbours.h"
#include "model/profile.h"

struct snapshot *snapshot_new(const struct layout *layout)
{
    struct snapshot *snapshot = memory_new(1, sizeof(*snapshot));

    snapshot->layout = layout;
    snapshot->total = row_new(layout, ROW_TOTAL);
    snapshot->strings = text_pool_new();
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    for (size_t i = 0; i < snapshot->row_count; i++)
        free(snapshot->rows[i]);
    free(snapshot->rows);
    free(snapshot->other);
    free(snapshot->unattributed);
    free(snapshot->outside);
    free(snapshot->idle);
    free(snapshot->total);
    free(snapshot->cpu_use);
    profile_free(snapshot->profile);
    neighbours_free(snapshot->neighbours);
    for (size_t i = 0; i < LAYOUT_MAX_REGIONS; i++)
        snapshot_free(snapshot->regions[i]);
    htab_delete(snapshot->strings);
    free(snapshot);
}

void snapshot_add_row(struct snapshot *snapshot, struct row *row)
{
    *memory_append(snapshot->rows, snapshot->row_count, snapshot->row_capacity) = row;
}

const char *snapshot_keep_string(struct snapshot *snapshot, const char *text)
{
    return text_pool_keep(snapshot->strings, text);
}

void losses_add(struct losses *sum, const struct losses *losses)
{
    sum->tasks += losses->tasks;
    sum->samples += losses->samples;
    sum->cgroups += losses->cgroups;
    sum->command_lines += losses->command_lines;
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
