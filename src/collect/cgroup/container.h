/* Finds a task's container, and the container's name. No runtime's socket is opened. */
#pragma once

#include "collect/options.h"

struct containers;

/* `options` must outlive the result. */
struct containers *containers_new(const struct live_options *options);
void containers_free(struct containers *containers);

/* Fills in container_id, container, pod and pod_namespace from who->cgroup and who->pid, with
 * strings that the snapshot keeps. What isn't known is NULL. */
void containers_identify(struct containers *containers, struct snapshot *snapshot,
                         struct identity *who);
/* Call once per interval: forgets the containers that haven't run for a while. */
void containers_prune(struct containers *containers);

/* Takes an ID prefix, NAME, POD/NAME or NAMESPACE/POD/NAME. Gives the full path of that container's
 * cgroup in a mounted hierarchy, for the caller to free. */
int containers_find(struct containers *containers, const char *id_or_name, char **directory,
                    struct failure *failure);
