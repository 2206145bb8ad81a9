#include "symbol/process/address_space.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libiberty/hashtab.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"

#define DELETED " (deleted)"

struct address_space {
    int pid, parent;
    struct address_spaces *spaces;
    struct address_space *older; /* of the same PID */
    uint64_t since, until;
    struct mappings mappings;
    bool complete; /* no mapping came before the records that we have */
    bool secured, leader_left;
    uint32_t image; /* as last announced */
    /* -1 where they are the same as ours. The namespace keeps the mounts under the root alive. */
    int root_fd, namespace_fd;
    int own_pid; /* in its own namespace */
    uid_t owner;
    struct perf_map *perf_map;
    unsigned maps_round, perf_map_round; /* when each was last read */
};

struct address_spaces {
    const char *procfs;
    htab_t newest; /* by PID */
    struct mapped_files *files;
    bool doubted;
    unsigned round;
    uint64_t expired; /* the time given to address_spaces_expire */
};

static hashval_t pid_hash(const void *pid)
{
    return *(const int *)pid;
}

static int pid_equal(const void *a, const void *b)
{
    return *(const int *)a == *(const int *)b;
}

/* With all that are older. */
static void space_free(void *entry)
{
    for (struct address_space *space = entry, *older; space; space = older) {
        older = space->older;
        mappings_release(&space->mappings);
        perf_map_close(space->perf_map);
        if (space->root_fd >= 0)
            close(space->root_fd);
        if (space->namespace_fd >= 0)
            close(space->namespace_fd);
        free(space);
    }
}

struct address_spaces *address_spaces_new(const char *procfs)
{
    struct address_spaces *spaces = memory_new(1, sizeof(*spaces));

    spaces->procfs = procfs;
    spaces->newest = htab_create_alloc(64, pid_hash, pid_equal, space_free, memory_new, free);
    spaces->files = mapped_files_new();
    spaces->round = 1;
    return spaces;
}

void address_spaces_free(struct address_spaces *spaces)
{
    if (!spaces)
        return;
    htab_delete(spaces->newest);
    mapped_files_free(spaces->files);
    free(spaces);
}

static struct address_space *space_start(struct address_spaces *spaces, int pid, uint64_t time)
{
    struct address_space **slot =
        (struct address_space **)htab_find_slot(spaces->newest, &pid, INSERT);
    struct address_space *space = memory_new(1, sizeof(*space));

    *space = (struct address_space){.pid = pid,
                                    .spaces = spaces,
                                    .older = *slot,
                                    .since = time,
                                    .root_fd = -1,
                                    .namespace_fd = -1,
                                    .own_pid = pid};
    if (space->older && !space->older->until)
        space->older->until = time;
    *slot = space;
    return space;
}

static struct address_space *space_at(struct address_spaces *spaces, int pid, uint64_t time)
{
    struct address_space *space = htab_find(spaces->newest, &pid);

    if (!space)
        return space_start(spaces, pid, 0);
    while (space->since > time && space->older)
        space = space->older;
    return space;
}

static struct mapped_file_route route_to(const struct address_space *space,
                                         const struct mapping *mapping)
{
    return (struct mapped_file_route){
        .procfs = space->spaces->procfs,
        .pid = space->until || mapping->until ? 0 : space->pid,
        .root_fd = space->root_fd,
        .start = mapping->start,
        .end = mapping->end,
        .mapped_at = mapping->since,
    };
}

static void hold_file(const struct address_space *space, const struct mapping *mapping)
{
    struct mapped_file_route route = route_to(space, mapping);

    if (mapping->file)
        mapped_file_hold(mapping->file, &route);
}

static void space_map(struct address_space *space, struct mapping mapping, struct mapped_file_id id)
{
    size_t length = strlen(id.path), suffix = strlen(DELETED);
    bool deleted = length > suffix && strcmp(id.path + length - suffix, DELETED) == 0;
    char *path = memory_check(strndup(id.path, deleted ? length - suffix : length));
    /* A 32-bit process has another vDSO than ours. */
    bool vdso = strcmp(path, MAPPED_VDSO) == 0 && mapping.start > UINT32_MAX;

    id.path = path;
    if (vdso)
        mapping.offset = 0;
    if (vdso || (id.inode && path[0] == '/'))
        mapping.file = mapped_files_get(space->spaces->files, &id);
    mappings_add(&space->mappings, &mapping);
    if (space->secured)
        hold_file(space, &mapping);
    free(path);
}

void address_spaces_map(struct address_spaces *spaces, int pid, struct mapping mapping,
                        struct mapped_file_id id)
{
    space_map(space_at(spaces, pid, mapping.since), mapping, id);
}

void address_spaces_fork(struct address_spaces *spaces, int pid, int parent, uint64_t time)
{
    const struct address_space *from = space_at(spaces, parent, time);
    struct address_space *space = space_start(spaces, pid, time);

    space->parent = parent;
    space->complete = from->complete;
    for (size_t i = 0; i < from->mappings.current.count; i++)
        mappings_add(&space->mappings, &from->mappings.current.items[i]);
}

void address_spaces_exec(struct address_spaces *spaces, int pid, uint64_t time)
{
    int parent = space_at(spaces, pid, time)->parent;
    struct address_space *space = space_start(spaces, pid, time);

    space->parent = parent;
    space->complete = true;
}

void address_spaces_exit(struct address_spaces *spaces, int pid)
{
    struct address_space *space = htab_find(spaces->newest, &pid);

    if (space)
        space->leader_left = true;
}

void address_spaces_doubt(struct address_spaces *spaces)
{
    spaces->doubted = true;
}

/* Adds what procfs lists for `pid`. False if that is nothing, as for a process that has ended. */
static bool read_maps(struct address_space *space, int pid, uint64_t time)
{
    char *text = file_read("%s/%d/maps", space->spaces->procfs, pid), *rest = text, *line;
    bool found = false;

    while ((line = strsep(&rest, "\n"))) {
        struct mapping mapping = {.since = time};
        struct mapped_file_id id = {0};
        unsigned major, minor;
        char mode[5];
        int path = 0;

        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4c %" SCNx64 " %x:%x %" SCNu64 " %n",
                   &mapping.start, &mapping.end, mode, &mapping.offset, &major, &minor, &id.inode,
                   &path) != 7 ||
            mode[2] != 'x')
            continue;
        id.device = makedev(major, minor);
        id.path = line + path;
        space_map(space, mapping, id);
        found = true;
    }
    free(text);
    return found;
}

/* A descriptor for an entry of the process's folder; -1 if it is gone, or the same as ours. */
static int open_if_foreign(const char *procfs, int pid, const char *entry, bool always)
{
    char *theirs = memory_printf("%s/%d/%s", procfs, pid, entry);
    char *ours = memory_printf("%s/self/%s", procfs, entry);
    struct stat a, b;
    bool same = !always && stat(theirs, &a) == 0 && stat(ours, &b) == 0 && a.st_dev == b.st_dev &&
                a.st_ino == b.st_ino;
    int fd = same ? -1 : open(theirs, O_PATH | O_CLOEXEC);

    free(theirs);
    free(ours);
    return fd;
}

/* Takes the root, owner and inner PID from `pid`. False if that has ended. */
static bool read_surroundings(struct address_space *space, int pid)
{
    const char *procfs = space->spaces->procfs;
    char *status = file_read("%s/%d/status", procfs, pid);
    char *owner = status ? strstr(status, "\nUid:") : NULL;
    char *pids = status ? strstr(status, "\nNStgid:") : NULL;
    bool alive = status && strstr(status, "\nVmSize:");

    if (owner)
        sscanf(owner, " Uid: %*u %u", &space->owner);
    if (pids && pid == space->pid) {
        *strchrnul(pids + 1, '\n') = '\0';
        sscanf(strrchr(pids, '\t') ?: pids, "%d", &space->own_pid);
    }
    free(status);
    if (alive) {
        space->namespace_fd = open_if_foreign(procfs, pid, "ns/mnt", false);
        space->root_fd = open_if_foreign(procfs, pid, "root", space->namespace_fd >= 0);
    }
    return alive;
}

struct address_space *address_spaces_secure(struct address_spaces *spaces, int pid, uint64_t time)
{
    struct address_space *space = space_at(spaces, pid, time);

    if (space->secured)
        return space;
    /* A child that is already gone most likely had its parent's root, and before an exec its
     * mappings. A file found that way still has to be the right inode. */
    if (!read_surroundings(space, pid) && space->parent)
        read_surroundings(space, space->parent);
    if (!space->complete || spaces->doubted) {
        bool read = !space->until && read_maps(space, pid, time);

        if (!read && !space->complete && space->parent && !spaces->doubted &&
            !space_at(spaces, space->parent, space->since)->until)
            read = read_maps(space, space->parent, time);
        space->complete |= read;
    }
    space->secured = true;
    for (size_t i = 0; i < space->mappings.current.count; i++)
        hold_file(space, &space->mappings.current.items[i]);
    return space;
}

void address_spaces_announce(struct address_spaces *spaces, int pid, uint32_t image, uint64_t time)
{
    const struct address_space *space = space_at(spaces, pid, time);

    if (spaces->doubted && space->secured && space->image != image && !space->until)
        address_spaces_exec(spaces, pid, time);
    address_spaces_secure(spaces, pid, time)->image = image;
}

static int expire_space(void **slot, void *context)
{
    struct address_spaces *spaces = context;
    struct address_space *space = *slot;

    if (space->until && space->until < spaces->expired) {
        htab_clear_slot(spaces->newest, slot);
        return 1;
    }
    /* Other threads may outlive the leader. */
    if (!space->until && (space->leader_left || spaces->doubted || !space->since) &&
        kill(space->pid, 0) != 0 && errno == ESRCH)
        space->until = duration_now(CLOCK_MONOTONIC);
    mappings_forget_before(&space->mappings, spaces->expired);
    while (space->older && space->older->until >= spaces->expired)
        space = space->older;
    space_free(space->older);
    space->older = NULL;
    return 1;
}

void address_spaces_expire(struct address_spaces *spaces, uint64_t time)
{
    spaces->expired = time;
    spaces->round++;
    htab_traverse(spaces->newest, expire_space, spaces);
    mapped_files_expire(spaces->files, time);
}

const struct mapping *address_space_find(struct address_space *space, uint64_t address,
                                         uint64_t time)
{
    return mappings_find(&space->mappings, address, time);
}

const struct mapping *address_space_find_code(struct address_space *space, uint64_t address,
                                              uint64_t time)
{
    const struct mapping *mapping = address_space_find(space, address, time);

    if (mapping || space->until || space->maps_round == space->spaces->round)
        return mapping;
    space->maps_round = space->spaces->round;
    read_maps(space, space->pid, time);
    return address_space_find(space, address, time);
}

struct binary *address_space_binary(struct address_space *space, const struct mapping *mapping)
{
    struct mapped_file_route route = route_to(space, mapping);

    return mapped_file_binary(mapping->file, &route);
}

const char *address_space_jit_name(struct address_space *space, uint64_t address)
{
    if (space->perf_map_round != space->spaces->round) {
        space->perf_map_round = space->spaces->round;
        if (!space->perf_map)
            perf_map_open(&space->perf_map, space->root_fd, space->own_pid, space->owner);
        if (space->perf_map)
            perf_map_refresh(space->perf_map);
    }
    const struct symbol *symbol = space->perf_map ? perf_map_find(space->perf_map, address) : NULL;

    return symbol ? symbol->name : NULL;
}
