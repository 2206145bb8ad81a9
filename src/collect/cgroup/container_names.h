/* The names of containers, from the files that the kubelet and the runtimes keep and from the
 * environment. A container whose files can't be read has only its ID. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "collect/cgroup/container_path.h"

/* Owned strings; NULL where unknown. */
struct container_names {
    char *container, *pod, *pod_namespace;
};

/* The runtimes' lists as they are now: from a container's ID or a pod's UID to an object of its
 * names. The caller releases it. */
json_t *container_catalog_read(void);
/* Fills in the names that are still NULL. `pid` is a task of the container, or 0. */
void container_catalog_name(const json_t *catalog, const char *procfs,
                            const struct container_path *path, pid_t pid,
                            struct container_names *names);
void container_names_release(struct container_names *names);
/* Whether containerd is running a task of that NAMESPACE/NAME. */
bool container_is_containerds(const char *id);
