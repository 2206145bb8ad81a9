#include "symbol/process/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/memory.h"
#include "symbol/regular_file.h"

/* Long enough to read a compiler's symbols once in a build; an open file can block an unmount. */
#define IDLE_NS (5 * NS_PER_S)

struct mapped_files {
    htab_t table;
};

static hashval_t id_hash(const void *id)
{
    return ((const struct mapped_file_id *)id)->inode;
}

static int id_equal(const void *left, const void *right)
{
    const struct mapped_file *file = left;
    const struct mapped_file_id *a = &file->id, *b = right;

    return !file->retired && a->inode == b->inode && a->device == b->device &&
           a->generation == b->generation && strcmp(a->path, b->path) == 0;
}

static void file_forget(struct mapped_file *file)
{
    binary_close(file->binary);
    if (file->fd >= 0)
        close(file->fd);
    file->binary = NULL;
    file->fd = -1;
}

static void file_free(void *entry)
{
    struct mapped_file *file = entry;

    file_forget(file);
    free((char *)file->id.path);
    free(file);
}

struct mapped_files *mapped_files_new(void)
{
    struct mapped_files *files = memory_new(1, sizeof(*files));

    files->table = htab_create_alloc(64, id_hash, id_equal, file_free, memory_new, free);
    return files;
}

void mapped_files_free(struct mapped_files *files)
{
    if (!files)
        return;
    htab_delete(files->table);
    free(files);
}

static uint64_t to_ns(struct timespec time)
{
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Once it has been written over in place, as by cp, it no longer holds the code that was mapped.
 * Its users keep it, without names, and later mappings get a new entry. */
static void retire_if_changed(struct mapped_file *file)
{
    struct stat now;

    if (!file || file->fd < 0 || fstat(file->fd, &now) != 0 ||
        (now.st_size == file->opened.st_size && to_ns(now.st_mtim) == to_ns(file->opened.st_mtim)))
        return;
    file->retired = true;
}

struct mapped_file *mapped_files_get(struct mapped_files *files, const struct mapped_file_id *id)
{
    retire_if_changed(htab_find(files->table, id));
    struct mapped_file **slot = (struct mapped_file **)htab_find_slot(files->table, id, INSERT);

    if (!*slot) {
        *slot = memory_new(1, sizeof(**slot));
        **slot = (struct mapped_file){.id = *id, .fd = -1};
        (*slot)->id.path = memory_strdup(id->path);
    }
    (*slot)->idle_since = 0;
    return *slot;
}

struct expiry {
    htab_t table;
    uint64_t now;
};

static int expire_file(void **slot, void *context)
{
    const struct expiry *expiry = context;
    struct mapped_file *file = *slot;

    if (file->users)
        return 1;
    if (!file->idle_since)
        file->idle_since = expiry->now;
    if (!file->binary || expiry->now - file->idle_since > IDLE_NS)
        htab_clear_slot(expiry->table, slot);
    return 1;
}

void mapped_files_expire(struct mapped_files *files, uint64_t now)
{
    htab_traverse(files->table, expire_file, &(struct expiry){files->table, now});
}

/* Takes `fd`, which may be an error, and keeps it if it is that inode, unchanged after `since`. */
static bool adopt(struct mapped_file *file, int fd, bool same_inode, uint64_t since)
{
    if (fd < 0)
        return false;
    if (fstat(fd, &file->opened) != 0 || (same_inode && file->opened.st_ino != file->id.inode) ||
        to_ns(file->opened.st_ctim) > since) {
        close(fd);
        return false;
    }
    file->fd = fd;
    return true;
}

static bool open_through_process(struct mapped_file *file, const struct mapped_file_route *route)
{
    char *mapping = memory_printf("%s/%d/map_files/%" PRIx64 "-%" PRIx64, route->procfs, route->pid,
                                  route->start, route->end);
    char *program = memory_printf("%s/%d/exe", route->procfs, route->pid);
    /* The first needs a capability more, but is right even where overlayfs renumbers inodes. */
    bool opened = adopt(file, regular_file_open(-1, mapping, true), false, UINT64_MAX) ||
                  adopt(file, regular_file_open(-1, program, true), true, UINT64_MAX);

    free(mapping);
    free(program);
    return opened;
}

static void file_open(struct mapped_file *file, const struct mapped_file_route *route)
{
    if (file->fd >= 0 || file->id.path[0] != '/' ||
        (route->pid && open_through_process(file, route)))
        return;
    /* A file system reuses the inode of a deleted file at once, so the number proves too little. */
    uint64_t age = duration_now(CLOCK_MONOTONIC) - route->mapped_at;

    adopt(file, regular_file_open(route->root_fd, file->id.path, true), true,
          duration_now(CLOCK_REALTIME) - age);
}

void mapped_file_hold(struct mapped_file *file, const struct mapped_file_route *route)
{
    if (file->fd >= 0)
        return;
    file_open(file, route);
    if (file->fd > sysconf(_SC_OPEN_MAX) / 2)
        file_forget(file);
}

struct binary *mapped_file_binary(struct mapped_file *file, const struct mapped_file_route *route)
{
    struct failure ignored;

    retire_if_changed(file);
    if (file->retired)
        return NULL;
    if (file->binary || file->unreadable)
        return file->binary;
    if (strcmp(file->id.path, MAPPED_VDSO) == 0) {
        file->unreadable = binary_open_vdso(&file->binary, &ignored) != 0;
        return file->binary;
    }
    file_open(file, route);
    int copy = file->fd < 0 ? -1 : fcntl(file->fd, F_DUPFD_CLOEXEC, 0);

    if (copy >= 0)
        file->unreadable =
            binary_open_fd(&file->binary, copy, file->id.path, route->root_fd, &ignored) != 0;
    return file->binary;
}
