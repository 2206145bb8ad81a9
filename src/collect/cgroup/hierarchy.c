#include "collect/cgroup/hierarchy.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/name_list.h"

#define MAX_HIERARCHIES 32

/* Container runtimes fill in every v1 hierarchy, but systemd by default only that of pids. */
static const char *const preferred[] = {"pids", "cpu", "cpuacct", "perf_event", "memory", ""};

struct candidate {
    unsigned id;
    char controllers[128]; /* "cpu,cpuacct", "name=systemd", or empty for v2 */
    size_t rank;
};

static size_t rank_of(char *controllers)
{
    struct mntent options = {.mnt_opts = controllers};
    size_t rank = 0;

    while (rank < ARRAY_SIZE(preferred) &&
           !(*preferred[rank] ? hasmntopt(&options, preferred[rank]) != NULL : !*controllers))
        rank++;
    return rank;
}

static int by_rank(const void *a, const void *b)
{
    return (int)((const struct candidate *)a)->rank - (int)((const struct candidate *)b)->rank;
}

static size_t list_candidates(struct candidate *candidates)
{
    char *text = file_read("/proc/self/cgroup"), *lines = text, *line;
    size_t count = 0;

    while (count < MAX_HIERARCHIES && (line = strsep(&lines, "\n")) && *line) {
        struct candidate *candidate = &candidates[count++];
        char *rest;

        *candidate = (struct candidate){.id = strtoul(line, &rest, 10)};
        sscanf(rest, ":%127[^:]", candidate->controllers);
        candidate->rank = rank_of(candidate->controllers);
    }
    free(text);
    qsort(candidates, count, sizeof(*candidates), by_rank);
    return count;
}

static bool is_mount_of(const struct mntent *mount, const struct candidate *candidate)
{
    if (!candidate->id)
        return !strcmp(mount->mnt_type, "cgroup2");
    char *first =
        memory_check(strndup(candidate->controllers, strcspn(candidate->controllers, ",")));
    bool matches = !strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, first);

    free(first);
    return matches;
}

static bool is_cgroup_directory(const char *path)
{
    struct statfs filesystem;

    return path[0] == '/' && !statfs(path, &filesystem) &&
           (filesystem.f_type == CGROUP_SUPER_MAGIC || filesystem.f_type == CGROUP2_SUPER_MAGIC);
}

/* In the cgroup's directory, or below it. 0 if there is none. */
static int find_member(const char *directory)
{
    char *listed = file_read("%s/cgroup.procs", directory);
    struct names below = listed ? names_in_folder("%s", directory) : (struct names){0};
    int pid = listed ? (int)strtol(listed, NULL, 10) : 0;

    for (size_t i = 0; !pid && i < below.count; i++) {
        char *path = memory_printf("%s/%s", directory, below.items[i]);

        pid = find_member(path);
        free(path);
    }
    names_release(&below);
    free(listed);
    return pid;
}

/* The inode's number is only half of the ID on a 32-bit kernel, but a file handle is all of it. */
static uint64_t id_of(const char *path, const struct stat *directory)
{
    struct file_handle *handle = memory_new(1, sizeof(*handle) + sizeof(uint64_t));
    uint64_t id = directory->st_ino;

    handle->handle_bytes = sizeof(id);
    if (!name_to_handle_at(AT_FDCWD, path, handle, &(int){0}, AT_SYMLINK_FOLLOW))
        memcpy(&id, handle->f_handle, sizeof(id));
    free(handle);
    return id;
}

/* Returns 0 if the hierarchy has no such cgroup.
 * `member` may be NULL. */
static uint64_t find_cgroup(const struct candidate *candidate, const char *cgroup, int *member)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    bool full_path = is_cgroup_directory(cgroup);
    uint64_t id = 0;

    for (struct mntent *mount; mounts && !id && (mount = getmntent(mounts));) {
        if (!is_mount_of(mount, candidate))
            continue;
        char *path = memory_printf("%s/%s", full_path ? "" : mount->mnt_dir, cgroup);
        struct stat root, directory;

        if (!stat(mount->mnt_dir, &root) && !stat(path, &directory) && S_ISDIR(directory.st_mode) &&
            directory.st_dev == root.st_dev)
            id = id_of(path, &directory);
        if (id && member)
            *member = find_member(path);
        free(path);
    }
    if (mounts)
        endmntent(mounts);
    return id;
}

int hierarchy_choose(struct hierarchy *hierarchy, const char *cgroup, struct failure *failure)
{
    struct candidate candidates[MAX_HIERARCHIES];
    size_t count = list_candidates(candidates);

    /* Until a hierarchy is mounted none is listed, and every task is in the root of v2. */
    *hierarchy = (struct hierarchy){0};
    for (size_t i = 0; i < count; i++) {
        hierarchy->id = candidates[i].id;
        hierarchy->has_controller =
            hierarchy->id && strncmp(candidates[i].controllers, "name=", 5) != 0;
        if (!cgroup || (hierarchy->target = find_cgroup(&candidates[i], cgroup, NULL)))
            return 0;
    }
    if (!cgroup)
        return 0;
    return fail(failure, ENOENT,
                "no cgroup '%s' in any mounted hierarchy; give a name from /proc/PID/cgroup, or a "
                "directory under /sys/fs/cgroup",
                cgroup);
}

int hierarchy_find_member(const char *cgroup)
{
    struct candidate candidates[MAX_HIERARCHIES];
    size_t count = list_candidates(candidates);
    int member = 0;

    for (size_t i = 0; i < count && !find_cgroup(&candidates[i], cgroup, &member);)
        i++;
    return member;
}
