/* What the path of a cgroup says about its container. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_ID_SIZE 1024
#define POD_UID_LENGTH 36

struct container_path {
    char id[CONTAINER_ID_SIZE];       /* must come first */
    char pod_uid[POD_UID_LENGTH + 1]; /* empty outside Kubernetes */
    size_t length;                    /* of the path, as far as the container's own cgroup */
    bool is_named;                    /* the ID, from `name_at` on, is what people call it */
    size_t name_at;
    bool has_supervisor; /* a cgroup of that name, just inside, is the runtime's own */
};

/* Whether `cgroup` is in a container. Of nested containers, the innermost is taken. */
bool container_path_parse(const char *cgroup, struct container_path *path);
/* ctr's containers are in /NAMESPACE/NAME, which gives the ID. Anything else may be there too. */
bool container_path_guess_plain(const char *cgroup, struct container_path *path);
