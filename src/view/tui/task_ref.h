/* Which task, or group of tasks, a row stands for. The reference outlives the row. */
#pragma once

#include "model/row.h"

struct task_ref {
    enum row_type type;
    unsigned keys;
    struct identity who;
};

struct task_ref *task_ref_new(const struct row *row, unsigned keys);
void task_ref_free(struct task_ref *task);
/* Whether the row is the task's own, or was summed into the task's row. */
bool task_ref_covers(const struct task_ref *task, const struct row *row);
