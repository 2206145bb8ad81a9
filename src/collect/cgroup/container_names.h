/* The names of containers, from the files that the kubelet, Docker and Podman keep and from the
 * environment. A container whose files can't be read has only its ID. */
#pragma once

#include <sys/types.h>

#include "collect/cgroup/container_path.h"

/* Owned strings; NULL where unknown. */
struct container_names {
    char *container, *pod, *pod_namespace;
};

/* A copy of the runtimes' lists of containers, taken by container_catalog_new(). */
struct container_catalog;

struct container_catalog *container_catalog_new(const char *procfs);
void container_catalog_free(struct container_catalog *catalog);
/* Fills in the names that are still NULL. `pid` is a task of the container, or 0. */
void container_catalog_name(const struct container_catalog *catalog,
                            const struct container_path *path, pid_t pid,
                            struct container_names *names);
void container_names_release(struct container_names *names);
