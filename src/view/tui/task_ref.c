#include "view/tui/task_ref.h"

#include <stdlib.h>

#include "base/memory.h"
#include "metric/rollup.h"

struct subject *subject_new(const struct row *row, unsigned keys)
{
    struct subject *subject = memory_new(1, sizeof(*subject));
    struct identity *who = &subject->who;

    *subject = (struct subject){.type = row->type, .keys = keys, .who = row->who};
    who->cgroup = memory_strdup(who->cgroup);
    who->container_id = memory_strdup(who->container_id);
    who->container = memory_strdup(who->container);
    who->pod = memory_strdup(who->pod);
    who->pod_namespace = memory_strdup(who->pod_namespace);
    return subject;
}

void subject_free(struct subject *subject)
{
    if (!subject)
        return;
    free((char *)subject->who.cgroup);
    free((char *)subject->who.container_id);
    free((char *)subject->who.container);
    free((char *)subject->who.pod);
    free((char *)subject->who.pod_namespace);
    free(subject);
}

bool subject_covers(const struct subject *subject, const struct row *row)
{
    return row->type == subject->type &&
           rollup_same_identity(&subject->who, &row->who, subject->keys);
}
