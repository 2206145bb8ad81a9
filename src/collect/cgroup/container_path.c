#include "collect/cgroup/container_path.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define HEX_DIGITS "0123456789abcdef"
#define STATIC_POD_UID_LENGTH 32

/* What runtimes put before the ID. The monitors' "crio-conmon-" and "libpod-conmon-" aren't here,
 * as they run outside the container. */
static const char *const id_prefixes[] = {
    "", "docker-", "cri-containerd-", "nerdctl-", "crio-", "libpod-", "libpod-payload-",
};

static const char *find_id(const char *name, const char *parent)
{
    /* containerd under cgroupfs, given a systemd-style parent, makes "SLICE:cri-containerd:ID". */
    const char *colon = strrchr(name, ':');

    if (colon)
        name = colon + 1;
    for (size_t i = 0; i < ARRAY_SIZE(id_prefixes); i++) {
        size_t length = strlen(id_prefixes[i]);

        if (strncmp(name, id_prefixes[i], length) != 0)
            continue;
        const char *id = name + length;
        const char *suffix = id + strspn(id, HEX_DIGITS);
        bool is_podman_pod = !length && !strcmp(parent, "libpod_parent");

        if (suffix - id == CONTAINER_ID_LENGTH && (!*suffix || !strcmp(suffix, ".scope")))
            return is_podman_pod ? NULL : id;
    }
    return NULL;
}

/* "podUID" under cgroupfs; "kubepods-burstable-podUID.slice" under systemd, with _ for -. */
static void take_pod_uid(const char *name, char *uid)
{
    for (const char *word = name; (word = strstr(word, "pod")); word++) {
        const char *digits = word + strlen("pod");
        size_t length = strspn(digits, HEX_DIGITS "-_");

        if (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH)
            continue;
        for (size_t i = 0; i < length; i++)
            uid[i] = digits[i] == '_' ? '-' : digits[i];
        uid[length] = '\0';
    }
}

bool container_path_parse(const char *cgroup, struct container_path *path)
{
    char *copy = memory_strdup(cgroup), *rest = copy;
    const char *parent = "";

    *path = (struct container_path){0};
    for (const char *name; (name = strsep(&rest, "/")); parent = name) {
        const char *id = find_id(name, parent);

        if (!id)
            continue;
        memcpy(path->id, id, CONTAINER_ID_LENGTH);
        path->length = name + strlen(name) - copy;
        path->pod_uid[0] = '\0';
        take_pod_uid(parent, path->pod_uid);
        take_pod_uid(name, path->pod_uid);
    }
    free(copy);
    return path->length;
}
