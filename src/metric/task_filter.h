/* Picks tasks out of a recording, by PID, TID and name. */
#pragma once

#include "base/failure.h"
#include "model/snapshot.h"

struct task_filter;

/* `pids` and `tids` are comma-separated lists, and `comm_pattern` is an extended regex. Each may be
 * NULL. A task must be on either list, and match the pattern. */
int task_filter_new(struct task_filter **filter, const char *pids, const char *tids,
                    const char *comm_pattern, struct failure *failure);
void task_filter_free(struct task_filter *filter);
/* Adds the chosen tasks of `part`, which may be NULL, to `*sum`, which is made when first needed.
 * Fails if they sampled different events. */
int task_filter_add_profile(struct task_filter *filter, struct profile **sum,
                            const struct profile *part, struct failure *failure);
/* Turns the rows that it rejects into ROW_OTHER. They keep their identity, so that a rollup still
 * counts their threads. Returns whether it accepted any. */
bool task_filter_cut_rows(struct task_filter *filter, struct snapshot *snapshot);
