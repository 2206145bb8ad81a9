/* A run's totals by task, and how the busiest tasks fared over time. */
#pragma once

#include "metric/measure.h"
#include "model/snapshot.h"

#define HISTORY_MAX_POINTS 400 /* neighbouring intervals are summed to fit */
#define HISTORY_TASKS_PER_INTERVAL 16

struct history_point {
    uint64_t time, interval_ns; /* its end, and its length */
    bool known;                 /* the task was among the busiest in one of its intervals */
    double cpus;
    struct value ipc;
};

struct history;

/* `keys` are as for rollup_new. */
struct history *history_new(const struct layout *layout, unsigned keys);
void history_free(struct history *history);
void history_add(struct history *history, const struct snapshot *snapshot);

const struct snapshot *history_totals(struct history *history);
/* Fills `points` for a row of the totals, or for their `total`, and returns how many. Every row
 * gets the same times. */
size_t history_of(const struct history *history, const struct row *row,
                  struct history_point points[HISTORY_MAX_POINTS]);
