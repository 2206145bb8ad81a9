/* The stretches of a run that differ most from its usual interval. */
#pragma once

#include "metric/metric.h"
#include "model/snapshot.h"

#define OUTLIER_MAX 5

struct outlier {
    uint64_t from, to;   /* ns since 1970 */
    const char *metric;  /* as in JSON: "cpu_percent", "faults_per_second", "ipc" */
    const char *words;   /* the same for people: "CPU use" */
    double value, usual; /* the total's, at the peak and as the run's median */
    enum metric_unit unit;
    int pid;                  /* 0 where several processes had the name */
    char comm[ROW_COMM_SIZE]; /* of those whose use rose most; empty if there are none */
};

struct outliers;

struct outliers *outliers_new(void);
void outliers_free(struct outliers *outliers);
/* Takes a source's snapshots, in order. */
void outliers_add(struct outliers *outliers, const struct snapshot *snapshot);
/* The most unusual first. Returns how many; a steady or short run has none. */
size_t outliers_find(const struct outliers *outliers, struct outlier found[OUTLIER_MAX]);
