#include "view/tui/task_ref.h"

#include <stdlib.h>

#include "base/memory.h"

struct task_ref *task_ref_new(const struct row *row, unsigned keys)
{
    struct task_ref *task = memory_new(1, sizeof(*task));

    *task = (struct task_ref){.type = row->type, .keys = keys, .who = identity_copy(&row->who)};
    return task;
}

void task_ref_free(struct task_ref *task)
{
    if (!task)
        return;
    identity_release(&task->who);
    free(task);
}

bool task_ref_covers(const struct task_ref *task, const struct row *row)
{
    /* The tree's row for an ancestor that hasn't run has only a PID for an ID. */
    if (task->keys == KEY_PROCESS && task->who.pid > 0 &&
        task->who.process_id == (uint64_t)task->who.pid)
        return row->type == task->type && row->who.pid == task->who.pid;
    return row->type == task->type && identity_equal(&task->who, &row->who, task->keys);
}
