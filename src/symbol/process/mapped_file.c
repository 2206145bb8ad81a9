#include "symbol/process/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libiberty/hashtab.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/memory.h"
#include "symbol/regular_file.h"

/* Long enough to read a compiler's symbols once in a build; an open file can block an unmount. */
#define IDLE_NS (5 * NS_PER_S)
#define DELETED " (deleted)"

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

static bool ends_with(const char *text, size_t length, const char *end)
{
    return length >= strlen(end) && !strncmp(text + length - strlen(end), end, strlen(end));
}

static size_t length_without_mark(const char *path)
{
    size_t length = strlen(path);

    return ends_with(path, length, DELETED) ? length - strlen(DELETED) : length;
}

bool mapped_file_is_deleted(const struct mapped_file_id *id)
{
    return id->path[length_without_mark(id->path)];
}

bool mapped_file_is_memory(const struct mapped_file *file)
{
    static const char *const starts[] = {"/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"};

    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        if (!strncmp(file->id.path, starts[i], strlen(starts[i])))
            return true;
    return false;
}

struct mapped_file *mapped_files_get(struct mapped_files *files, const struct mapped_file_id *id)
{
    if ((!id->inode || id->path[0] != '/') && strcmp(id->path, MAPPED_VDSO) != 0)
        return NULL;
    struct mapped_file_id key = *id;

    key.path = memory_check(strndup(id->path, length_without_mark(id->path)));
    retire_if_changed(htab_find(files->table, &key));
    struct mapped_file **slot = (struct mapped_file **)htab_find_slot(files->table, &key, INSERT);

    if (*slot) {
        free((char *)key.path);
    } else {
        *slot = memory_new(1, sizeof(**slot));
        **slot = (struct mapped_file){.id = key, .fd = -1};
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

/* From a file's time to the mappings' clock. 0 for one before boot, or from a clock that is ahead.
 */
static uint64_t on_kernel_clock(uint64_t file_ns)
{
    uint64_t now = duration_kernel_now(), age = duration_now(CLOCK_REALTIME) - file_ns;

    return age < now ? now - age : 0;
}

/* A file system reuses the inode of a deleted file at once, so the number proves too little. */
static uint64_t time_written(int fd, const struct stat *status)
{
    uint64_t written = on_kernel_clock(to_ns(status->st_mtim));
    struct statx birth;

    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &birth) || !(birth.stx_mask & STATX_BTIME))
        return written;
    uint64_t born = on_kernel_clock(birth.stx_btime.tv_sec * NS_PER_S + birth.stx_btime.tv_nsec);

    return MAX(written, born);
}

/* `path` may be relative to a root that lies within ours. */
static bool was_opened_as(int fd, const char *path)
{
    char link[32], target[PATH_MAX] = "";

    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return readlink(link, target, sizeof(target) - 1) > 0 &&
           ends_with(target, length_without_mark(target), path);
}

enum proof {
    PROOF_INODE = 1,     /* it has the number that was mapped */
    PROOF_UNCHANGED = 2, /* not even its name has changed since it was mapped */
    PROOF_PATH = 4,
};

static unsigned proofs_for(const struct mapped_file *file, int fd, uint64_t mapped_at)
{
    return (file->opened.st_ino == file->id.inode ? PROOF_INODE : 0) |
           (on_kernel_clock(to_ns(file->opened.st_ctim)) <= mapped_at ? PROOF_UNCHANGED : 0) |
           (was_opened_as(fd, file->id.path) ? PROOF_PATH : 0);
}

/* Takes `fd`, which may be an error, and keeps it if it has one of the two sets of proofs. */
static bool adopt(struct mapped_file *file, int fd, uint64_t mapped_at, unsigned either,
                  unsigned other)
{
    if (fd < 0)
        return false;
    unsigned proofs = fstat(fd, &file->opened) ? 0 : proofs_for(file, fd, mapped_at);

    if ((proofs & either) != either && (proofs & other) != other) {
        close(fd);
        return false;
    }
    file->fd = fd;
    file->written_at = time_written(fd, &file->opened);
    return true;
}

static bool open_through_process(struct mapped_file *file, const struct mapped_file_route *route)
{
    char *mapping = memory_printf("%s/%d/map_files/%" PRIx64 "-%" PRIx64, route->procfs, route->pid,
                                  route->start, route->end);
    char *program = memory_printf("%s/%d/exe", route->procfs, route->pid);
    /* The first needs a capability more. It leads to what is at those addresses now, which may be
     * another library. overlayfs can renumber inodes, and then the path has to do. */
    bool opened = adopt(file, regular_file_open(-1, mapping, true), route->mapped_at, PROOF_INODE,
                        PROOF_PATH | PROOF_UNCHANGED) ||
                  adopt(file, regular_file_open(-1, program, true), 0, PROOF_INODE, PROOF_INODE);

    free(mapping);
    free(program);
    return opened;
}

static void file_open(struct mapped_file *file, const struct mapped_file_route *route)
{
    unsigned proofs = PROOF_INODE | PROOF_UNCHANGED;

    if (file->fd < 0 && file->id.path[0] == '/' &&
        !(route->pid && open_through_process(file, route)))
        adopt(file, regular_file_open(route->root_fd, file->id.path, true), route->mapped_at,
              proofs, proofs);
}

void mapped_file_hold(struct mapped_file *file, const struct mapped_file_route *route)
{
    if (file->fd >= 0)
        return;
    file_open(file, route);
    if (file->fd > sysconf(_SC_OPEN_MAX) / 2)
        file_forget(file);
}

static void read_binary(struct mapped_file *file, const struct mapped_file_route *route)
{
    struct failure ignored;

    if (strcmp(file->id.path, MAPPED_VDSO) == 0) {
        file->unreadable = binary_open_vdso(&file->binary, &ignored) != 0;
        return;
    }
    file_open(file, route);
    int copy = file->fd < 0 ? -1 : fcntl(file->fd, F_DUPFD_CLOEXEC, 0);

    if (copy >= 0)
        file->unreadable =
            binary_open_fd(&file->binary, copy, file->id.path, route->root_fd, &ignored) != 0;
}

struct binary *mapped_file_binary(struct mapped_file *file, const struct mapped_file_route *route)
{
    retire_if_changed(file);
    if (file->retired)
        return NULL;
    if (!file->binary && !file->unreadable)
        read_binary(file, route);
    return route->mapped_at < file->written_at ? NULL : file->binary;
}
