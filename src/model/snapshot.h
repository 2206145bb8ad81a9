/* What happened in one interval of a run, or in a sum of intervals. */
#pragma once

#include "model/row.h"

struct neighbours;
struct profile;

struct losses {
    uint64_t tasks; /* times that a full map or ring sent counts to "unattributed" */
    uint64_t samples;
    uint64_t cgroups;         /* rows whose cgroup's path is unknown or cut */
    uint64_t command_lines;   /* times that the ring had no room for a process's arguments */
    uint64_t hidden_switches; /* switches that the kernel didn't show */
};

/* bpfpmu's own cost in the interval. */
struct cost {
    uint64_t loader_cpu_ns;
    uint64_t bpf_ns; /* in the context-switch program; estimated by timing some runs */
    uint64_t switches, counter_reads;
    uint64_t resident_bytes, kernel_bytes; /* levels, not sums */
};

struct snapshot {
    const struct layout *layout; /* the source's */
    uint64_t time;               /* the interval's end, in ns since 1970 */
    uint64_t interval_ns;
    /* From a source: the threads that ran, in no order. A thread may have several rows (after a
     * change of cgroup, say), so counts are right only once summed by the source's keys. */
    struct row **rows;
    size_t row_count, row_capacity;
    /* NULL where there is nothing to show; `total` never is. */
    struct row *other, *unattributed, *outside, *idle, *total;
    struct losses lost;
    struct cost cost;
    struct profile *profile;       /* while sampling */
    struct neighbours *neighbours; /* while watching for neighbours */
    float *cpu_use; /* on request: by CPU, how busy it was with any task, from 0 to 1, or NAN */
    size_t cpu_use_count;
    /* One for each of the layout's regions, with the calls that ended in the interval. */
    struct snapshot *regions[LAYOUT_MAX_REGIONS];
    struct htab *strings; /* a text pool, for the rows' identities */
};

struct snapshot *snapshot_new(const struct layout *layout);
/* Frees the rows, profile, neighbours and regions too. */
void snapshot_free(struct snapshot *snapshot);
/* Takes the row. */
void snapshot_add_row(struct snapshot *snapshot, struct row *row);
/* A copy that lives as long as the snapshot. NULL stays NULL. */
const char *snapshot_keep_string(struct snapshot *snapshot, const char *text);

void losses_add(struct losses *sum, const struct losses *losses);
/* Memory is the peak. */
void cost_add(struct cost *sum, const struct cost *cost);
