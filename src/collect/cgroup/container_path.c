#include "collect/cgroup/container_path.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define HASH_LENGTH 64
#define STATIC_POD_UID_LENGTH 32
#define HEX_4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define HEX_8 HEX_4 HEX_4
#define UUID HEX_8 "-" HEX_4 "-" HEX_4 "-" HEX_4 "-" HEX_8 HEX_4
#define ESCAPED_HYPHEN "\\x2d"

/* What runtimes put before a hash. The monitors' "crio-conmon-" and "libpod-conmon-" aren't here,
 * as they run outside the container. */
static const char *const hash_prefixes[] = {
    "", "docker-", "cri-containerd-", "nerdctl-", "crio-", "libpod-", "libpod-payload-",
};

#define NO_NAME (-1)
#define NSPAWN "machine"
#define MOST_OUTER_LENGTH 512 /* leaves room for a scope and a name */

/* Runtimes whose IDs are no hashes. `parent` and `cgroup` are patterns for the last two parts of
 * the path. The ID is the last part, less `prefix` and `suffix`; from `name_at` on it is a name.
 * A bare name is unique only among its runtime's, so its ID starts with `scope`. */
static const struct {
    const char *within, *parent, *cgroup, *prefix, *suffix;
    int name_at;
    const char *scope;
} other_runtimes[] = {
    /* Amazon ECS on Fargate */
    {"/ecs", "*", HEX_8 HEX_8 HEX_8 HEX_8 "-+([0-9])", "", "", NO_NAME, NULL},
    /* Cloud Foundry, whose throttling moves a container between "good" and "bad" */
    {"/garden/", "@(garden|good|bad)", "!(good|bad|*.*)", "", "", NO_NAME, NULL},
    {"/lxc.payload.", "*", "lxc.payload.?*", "lxc.payload.", "", 0, "lxc"},
    {"/lxc", "@(lxc|lxc.payload)", "?*", "", "", 0, "lxc"},
    {"/machine.slice/", "*.slice", "systemd-nspawn@?*.service", "systemd-nspawn@", ".service", 0,
     NSPAWN},
    /* libvirt's virtual machines are named alike, and have processes of the host. */
    {"/machine.slice/", "*.slice", "machine-!(qemu\\\\x2d*).scope", "machine-", ".scope", 0,
     NSPAWN},
    /* Nomad: ALLOCATION.TASK */
    {"/nomad", "*", UUID ".?*", "", ".scope", POD_UID_LENGTH + 1, NULL},
};

static bool take_hash(struct container_path *path, const char *name, const char *parent)
{
    /* containerd under cgroupfs, given a systemd-style parent, makes "SLICE:cri-containerd:ID". */
    const char *colon = strrchr(name, ':');

    if (colon)
        name = colon + 1;
    for (size_t i = 0; i < ARRAY_SIZE(hash_prefixes); i++) {
        size_t length = strlen(hash_prefixes[i]);

        if (strncmp(name, hash_prefixes[i], length) != 0)
            continue;
        const char *id = name + length;
        const char *suffix = id + strspn(id, HEX_DIGITS);
        bool is_podman_pod = !length && !strcmp(parent, "libpod_parent");

        if (suffix - id == HASH_LENGTH && (!*suffix || !strcmp(suffix, ".scope")) &&
            !is_podman_pod) {
            *path = (struct container_path){0};
            memcpy(path->id, id, HASH_LENGTH);
            return true;
        }
    }
    return false;
}

/* `outer` is the ID of the container around this one, or empty. */
static bool take_other(struct container_path *path, const char *cgroup, const char *name,
                       const char *parent, const char *outer)
{
    for (size_t i = 0; i < ARRAY_SIZE(other_runtimes); i++) {
        const __typeof__(*other_runtimes) *runtime = &other_runtimes[i];

        if (!strstr(cgroup, runtime->within) || fnmatch(runtime->parent, parent, FNM_EXTMATCH) ||
            fnmatch(runtime->cgroup, name, FNM_EXTMATCH))
            continue;
        const char *id = name + strlen(runtime->prefix), *end = id + strlen(id);

        if (end - id > (long)strlen(runtime->suffix) &&
            !strcmp(end - strlen(runtime->suffix), runtime->suffix))
            end -= strlen(runtime->suffix);
        *path = (struct container_path){.has_supervisor = text_equal(runtime->scope, NSPAWN)};
        if (runtime->scope)
            path->name_at = snprintf(path->id, sizeof(path->id), "%.*s%s%s/", MOST_OUTER_LENGTH,
                                     outer, *outer ? "/" : "", runtime->scope);
        for (size_t length = path->name_at; id < end && length + 1 < sizeof(path->id); length++) {
            bool is_hyphen = !strncmp(id, ESCAPED_HYPHEN, strlen(ESCAPED_HYPHEN));

            path->id[length] = is_hyphen ? '-' : *id;
            id += is_hyphen ? strlen(ESCAPED_HYPHEN) : 1;
        }
        path->is_named = runtime->name_at != NO_NAME;
        path->name_at += path->is_named ? runtime->name_at : 0;
        return true;
    }
    return false;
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
    struct container_path outer = {0};
    const char *parent = "";

    *path = outer;
    for (const char *name; (name = strsep(&rest, "/")); parent = name) {
        /* systemd-nspawn's own process, beside the container's "payload". */
        if (path->has_supervisor && path->length + 1 == (size_t)(name - copy) &&
            !strcmp(name, "supervisor")) {
            *path = outer;
            break;
        }
        struct container_path found;

        if (!take_hash(&found, name, parent) && !take_other(&found, cgroup, name, parent, path->id))
            continue;
        outer = *path;
        *path = found;
        path->length = name + strlen(name) - copy;
        take_pod_uid(parent, path->pod_uid);
        take_pod_uid(name, path->pod_uid);
    }
    free(copy);
    return path->length;
}

bool container_path_guess_plain(const char *cgroup, struct container_path *path)
{
    int name_at = 0, length = 0;

    if (sscanf(cgroup, "/%*255[^/]/%n%*255[^/]%n", &name_at, &length) < 0 || !length ||
        memmem(cgroup, name_at, ".slice", strlen(".slice")))
        return false;
    *path = (struct container_path){.length = length, .is_named = true, .name_at = name_at - 1};
    memcpy(path->id, cgroup + 1, length - 1);
    return true;
}
