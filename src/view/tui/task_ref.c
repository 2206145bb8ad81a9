#include "view/tui/task_ref.h"

#include <stdlib.h>

#include "base/memory.h"
#include "metric/rollup.h"

struct task_ref *task_ref_new(const struct row *row, unsigned keys)
{
    struct task_ref *task = memory_new(1, sizeof(*task));
    struct identity *who = &task->who;

    *task = (struct task_ref){.type = row->type, .keys = keys, .who = row->who};
    who->cgroup = memory_strdup(who->cgroup);
    who->container_id = memory_strdup(who->container_id);
    who->container = memory_strdup(who->container);
    who->pod = memory_strdup(who->pod);
    who->pod_namespace = memory_strdup(who->pod_namespace);
    return task;
}

void task_ref_free(struct task_ref *task)
{
    if (!task)
        return;
    free((char *)task->who.cgroup);
    free((char *)task->who.container_id);
    free((char *)task->who.container);
    free((char *)task->who.pod);
    free((char *)task->who.pod_namespace);
    free(task);
}

bool task_ref_covers(const struct task_ref *task, const struct row *row)
{
    return row->type == task->type && rollup_same_identity(&task->who, &row->who, task->keys);
}
