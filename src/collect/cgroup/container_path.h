/* What the path of a cgroup says about its container. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_ID_SIZE 256 /* of a cgroup's name */
#define POD_UID_LENGTH 36

struct container_path {
    char id[CONTAINER_ID_SIZE];       /* must come first */
    char pod_uid[POD_UID_LENGTH + 1]; /* empty outside Kubernetes */
    size_t length;                    /* of the path, as far as the container's own cgroup */
    char space[CONTAINER_ID_SIZE]; /* containerd's namespace, where only that tells a container */
    bool is_named;                 /* the ID, from `name_at` on, is what people call it */
    size_t name_at;
};

/* Whether `cgroup` is in a container. Of nested containers, the innermost is taken. */
bool container_path_parse(const char *cgroup, struct container_path *path);
