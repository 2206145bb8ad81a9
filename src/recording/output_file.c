#include "recording/output_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define PRIVATE_MODE 0600 /* it holds every user's task names, and kernel addresses */
#define DESCRIPTOR_PREFIX "/dev/fd/"

struct output_file {
    char *path;
    /* Held open, so that nobody can point the path elsewhere in mid-run. */
    int directory;
    char *name, *spare_name;
    int fd;
    bool regular;
    uint64_t size;
};

/* So that whoever ran `sudo bpfpmu record` can report without sudo. */
static void give_to_sudo_user(int fd, struct warnings *warnings)
{
    const char *user = secure_getenv("SUDO_UID");
    uint64_t uid;

    if (user && !geteuid() && text_to_number(user, UINT32_MAX - 1, &uid) && fchown(fd, uid, -1))
        warnings_add(warnings, memory_printf("the recording stays root's: %s", strerror(errno)));
}

/* The lock tells readers and other recorders that it is being written. */
static int create_private(const struct output_file *file, const char *name)
{
    int fd = openat(file->directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);

    if (fd < 0)
        return -errno;
    flock(fd, LOCK_EX | LOCK_NB);
    return fd;
}

static bool is_being_recorded(const struct output_file *file)
{
    int fd = openat(file->directory, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool held = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

    file_close(fd);
    return held;
}

static int keep_old(const struct output_file *file, struct failure *failure)
{
    if (is_being_recorded(file))
        return fail(failure, EBUSY, "another bpfpmu is recording to %s; name another file with -o",
                    file->path);
    char *old = memory_printf("%s.old", file->name);
    int error = renameat(file->directory, file->name, file->directory, old) ? errno : 0;

    free(old);
    if (error)
        return fail(failure, error, "can't keep %s as %s.old: %s", file->path, file->path,
                    strerror(error));
    return 0;
}

/* A pipe or a device such as /dev/null, unless a stranger could have planted it. */
static int open_stream(struct output_file *file, const struct stat *seen, struct failure *failure)
{
    struct stat directory, opened;

    if (!S_ISFIFO(seen->st_mode) && !S_ISCHR(seen->st_mode))
        return fail(failure, EINVAL, "%s is %s; name a file with -o", file->path,
                    S_ISLNK(seen->st_mode)   ? "a symbolic link, which record won't follow"
                    : S_ISDIR(seen->st_mode) ? "a directory"
                                             : "neither a file nor a pipe");
    if (fstat(file->directory, &directory) ||
        (seen->st_uid != geteuid() && seen->st_uid != directory.st_uid))
        return fail(failure, EPERM, "%s is another user's pipe or device; name a file with -o",
                    file->path);
    file->fd = openat(file->directory, file->name, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (file->fd < 0 || fstat(file->fd, &opened))
        return fail(failure, errno, "can't write %s: %s", file->path, strerror(errno));
    if (opened.st_ino != seen->st_ino || opened.st_mode != seen->st_mode ||
        opened.st_uid != seen->st_uid)
        return fail(failure, ESTALE, "%s was replaced while it was being opened", file->path);
    return 0;
}

static int open_directory(struct output_file *file, struct failure *failure)
{
    const char *slash = strrchr(file->path, '/');
    char *parent = memory_printf("%.*s.", slash ? (int)(slash + 1 - file->path) : 0, file->path);

    file->name = memory_strdup(!slash ? file->path : slash[1] ? slash + 1 : ".");
    file->spare_name = memory_printf(".%s.new", file->name);
    file->directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int error = file->directory < 0 ? errno : 0;

    free(parent);
    return error ? fail(failure, error, "can't create %s: %s", file->path, strerror(error)) : 0;
}

static int refuse_trimming(const struct output_file *file, struct failure *failure)
{
    return fail_usage(failure, "--keep and --max-size need a regular file, which %s isn't",
                      file->path);
}

static int open_named(struct output_file *file, bool trimmed, struct failure *failure)
{
    struct stat seen;
    int error = open_directory(file, failure);

    if (!error && !fstatat(file->directory, file->name, &seen, AT_SYMLINK_NOFOLLOW)) {
        if (!S_ISREG(seen.st_mode))
            return trimmed ? refuse_trimming(file, failure) : open_stream(file, &seen, failure);
        error = keep_old(file, failure);
    }
    if (error)
        return error;
    unlinkat(file->directory, file->spare_name, 0); /* from a recorder killed while trimming */
    file->regular = true;
    file->fd = create_private(file, file->name);
    if (file->fd < 0)
        return fail(failure, -file->fd, "can't create %s: %s", file->path, strerror(-file->fd));
    return 0;
}

/* The descriptor that the path stands for, as a shell's >(...) gives, or -1. */
static int inherited_descriptor(const char *path)
{
    uint64_t fd;

    if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
        return STDOUT_FILENO;
    if (!strncmp(path, DESCRIPTOR_PREFIX, strlen(DESCRIPTOR_PREFIX)) &&
        text_to_number(path + strlen(DESCRIPTOR_PREFIX), INT32_MAX, &fd))
        return (int)fd;
    return -1;
}

int output_file_create(struct output_file **out, const char *path, bool trimmed,
                       struct warnings *warnings, struct failure *failure)
{
    struct output_file *file = memory_new(1, sizeof(*file));
    int inherited = inherited_descriptor(path), error = 0;

    file->path = memory_strdup(strcmp(path, "-") ? path : "standard output");
    file->directory = file->fd = -1;
    if (inherited < 0) {
        error = open_named(file, trimmed, failure);
    } else if (trimmed) {
        error = refuse_trimming(file, failure);
    } else {
        file->fd = fcntl(inherited, F_DUPFD_CLOEXEC, 0);
        if (file->fd < 0)
            error = fail(failure, errno, "can't write %s: %s", file->path, strerror(errno));
    }
    if (error) {
        output_file_close(file);
        return error;
    }
    if (file->regular)
        give_to_sudo_user(file->fd, warnings);
    *out = file;
    return 0;
}

void output_file_close(struct output_file *file)
{
    if (!file)
        return;
    file_close(file->fd);
    file_close(file->directory);
    free(file->path);
    free(file->name);
    free(file->spare_name);
    free(file);
}

uint64_t output_file_size(const struct output_file *file)
{
    return file->size;
}

int output_file_append(struct output_file *file, const char *bytes, size_t count,
                       struct failure *failure)
{
    for (size_t done = 0; done < count;) {
        ssize_t written = write(file->fd, bytes + done, count - done);

        if (written >= 0) {
            done += written;
        } else if (errno != EINTR) {
            int error = errno;
            bool whole = file->regular && file->size && !ftruncate(file->fd, (off_t)file->size);

            return fail(failure, error, "can't write %s: %s%s", file->path, strerror(error),
                        whole ? "; what was recorded until now can be read" : "");
        }
    }
    file->size += count;
    return 0;
}

static int copy_tail(const struct output_file *file, off_t from, int copy)
{
    struct stat status;

    while ((uint64_t)from < file->size) {
        ssize_t copied = copy_file_range(file->fd, &from, copy, NULL, file->size - from, 0);

        if (!copied || (copied < 0 && errno != EINTR))
            return copied ? -errno : -ENODATA;
    }
    /* Whoever was allowed to read it still is. */
    if (fstat(file->fd, &status) || fchown(copy, status.st_uid, status.st_gid) ||
        fchmod(copy, status.st_mode & ACCESSPERMS))
        return -errno;
    return renameat(file->directory, file->spare_name, file->directory, file->name) ? -errno : 0;
}

int output_file_trim(struct output_file *file, uint64_t count, struct failure *failure)
{
    unlinkat(file->directory, file->spare_name, 0);
    int copy = create_private(file, file->spare_name);
    int error = copy < 0 ? copy : copy_tail(file, (off_t)count, copy);

    if (error) {
        file_close(copy);
        unlinkat(file->directory, file->spare_name, 0);
        return fail(failure, -error, "can't drop the oldest part of %s: %s", file->path,
                    strerror(-error));
    }
    close(file->fd);
    file->fd = copy;
    file->size -= count;
    return 0;
}
