/* What the path of a cgroup says about its container. Only containers whose ID is 64 hexadecimal
 * digits are recognised, which leaves out LXC and systemd-nspawn. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_ID_LENGTH 64
#define POD_UID_LENGTH 36

struct container_path {
    char id[CONTAINER_ID_LENGTH + 1]; /* must come first */
    char pod_uid[POD_UID_LENGTH + 1]; /* empty outside Kubernetes */
    size_t length;                    /* of the path, as far as the container's own cgroup */
};

/* Whether `cgroup` is in a container. Of nested containers, the innermost is taken. */
bool container_path_parse(const char *cgroup, struct container_path *path);
