/* Which task, or group of tasks, a row stands for. It outlives the row. */
#pragma once

#include "model/row.h"

struct task_ref {
    enum row_type type;
    unsigned keys;
    struct identity who;
};

struct task_ref *task_ref_new(const struct row *row, unsigned keys);
void task_ref_free(struct task_ref *task);
/* Whether the row is the task's own, or one of those that were summed to make it. */
bool task_ref_covers(const struct task_ref *task, const struct row *row);
