#include "base/output_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/stalled_reader.h"
#include "base/text.h"
#include "base/trusted_path.h"

#define PRIVATE_MODE 0600 /* a recording holds every user's task names, and kernel addresses */
#define DESCRIPTOR_PREFIX "/dev/fd/"

struct output_file {
    char *path; /* for messages */
    enum output_kind kind;
    struct path_end end;
    char *spare_name, *old_name;
    const char *unpublished; /* the name of a recording that has nothing in it yet */
    int fd;
    bool regular, inherited;
    uint64_t size;
};

static int refuse(const struct output_file *file, int error, struct failure *failure)
{
    return fail(failure, error, "can't write %s: %s", file->path, strerror(error));
}

/* So that whoever ran `sudo bpfpmu record` can report without sudo. */
static void give_to_sudo_user(int fd, struct warnings *warnings)
{
    if (trusted_path_invoker() != geteuid() && fchown(fd, trusted_path_invoker(), -1))
        warnings_add(warnings, memory_printf("the recording stays root's: %s", strerror(errno)));
}

/* The lock tells readers and other recorders that it is being written. */
static int create_private(const struct output_file *file, const char *name)
{
    int fd = openat(file->end.directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);

    if (fd < 0)
        return -errno;
    flock(fd, LOCK_EX | LOCK_NB);
    return fd;
}

static bool is_being_recorded(const struct output_file *file, const char *name)
{
    int fd = openat(file->end.directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool held = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

    file_close(fd);
    return held;
}

/* Why a rename could not move or replace `name`, or 0. It is better found before the run. */
static int obstacle_to_renaming(const struct output_file *file, const char *name)
{
    struct stat found, directory;

    if (fstatat(file->end.directory, name, &found, AT_SYMLINK_NOFOLLOW) ||
        fstat(file->end.directory, &directory))
        return 0;
    bool is_guarded = directory.st_mode & S_ISVTX && geteuid() && geteuid() != found.st_uid &&
                      geteuid() != directory.st_uid;

    return S_ISDIR(found.st_mode) ? EISDIR : is_guarded ? EPERM : 0;
}

static int open_recording(struct output_file *file, bool exists, struct failure *failure)
{
    file->spare_name = memory_printf(".%s.new", file->end.name);
    file->old_name = memory_printf("%s.old", file->end.name);
    if (is_being_recorded(file, file->end.name) || is_being_recorded(file, file->spare_name))
        return fail(failure, EBUSY, "another bpfpmu is recording to %s; name another file with -o",
                    file->path);
    const char *name = exists ? file->spare_name : file->end.name;
    int obstacle = exists ? obstacle_to_renaming(file, file->end.name)
                                ?: obstacle_to_renaming(file, file->old_name)
                          : 0;

    if (obstacle)
        return fail(failure, obstacle, "can't keep %s as %s.old: %s", file->path, file->path,
                    strerror(obstacle));
    unlinkat(file->end.directory, file->spare_name, 0); /* from a recorder that was killed */
    file->regular = true;
    file->fd = create_private(file, name);
    if (file->fd < 0)
        return fail(failure, -file->fd, "can't create %s: %s", file->path, strerror(-file->fd));
    file->unpublished = name;
    return 0;
}

/* `seen` is what was there a moment ago, or NULL. It isn't truncated yet. */
static int open_in_place(struct output_file *file, const struct stat *seen, struct failure *failure)
{
    int flags = O_WRONLY | O_NOCTTY | O_CLOEXEC | (seen ? 0 : O_CREAT | O_EXCL) |
                (file->end.is_descriptor_link ? 0 : O_NOFOLLOW);
    struct stat opened;

    /* With O_CREAT, the kernel applies fs.protected_regular. */
    file->fd = openat(file->end.directory, file->end.name, flags | O_CREAT, DEFFILEMODE);
    if (file->fd < 0 || fstat(file->fd, &opened))
        return refuse(file, errno, failure);
    if (seen && (opened.st_ino != seen->st_ino || opened.st_mode != seen->st_mode ||
                 opened.st_uid != seen->st_uid))
        return fail(failure, ESTALE, "%s was replaced while it was being opened", file->path);
    file->regular = S_ISREG(opened.st_mode);
    return 0;
}

/* A pipe or a device such as /dev/null, unless a stranger could have planted it. */
static int open_stream(struct output_file *file, const struct stat *seen, struct failure *failure)
{
    struct stat directory;

    if (!S_ISFIFO(seen->st_mode) && !S_ISCHR(seen->st_mode))
        return fail(failure, EINVAL, "can't write %s: it is %s; name a file", file->path,
                    S_ISLNK(seen->st_mode)   ? "a symbolic link, which record won't follow"
                    : S_ISDIR(seen->st_mode) ? "a directory"
                                             : "neither a file nor a pipe");
    if (fstat(file->end.directory, &directory) ||
        (seen->st_uid != geteuid() && seen->st_uid != trusted_path_invoker() &&
         seen->st_uid != directory.st_uid))
        return fail(failure, EPERM, "%s is another user's pipe or device; name a file", file->path);
    return open_in_place(file, seen, failure);
}

static int refuse_trimming(const struct output_file *file, struct failure *failure)
{
    return fail_usage(failure, "--keep and --max-size need a regular file, which %s isn't",
                      file->path);
}

/* A recording is renamed, which would move a link and not the file that the link leads to. */
static int open_named(struct output_file *file, struct failure *failure)
{
    struct stat seen;
    int error = trusted_path_follow(&file->end, file->path, file->kind == OUTPUT_RESULTS, failure);

    if (error)
        return error;
    bool exists = !fstatat(file->end.directory, file->end.name, &seen,
                           file->end.is_descriptor_link ? 0 : AT_SYMLINK_NOFOLLOW);

    if (exists && !S_ISREG(seen.st_mode))
        return file->kind == OUTPUT_FLIGHT_RECORDING ? refuse_trimming(file, failure)
                                                     : open_stream(file, &seen, failure);
    return file->kind == OUTPUT_RESULTS ? open_in_place(file, exists ? &seen : NULL, failure)
                                        : open_recording(file, exists, failure);
}

/* The descriptor that the path stands for, as a shell's >(...) gives, or -1. */
static int inherited_descriptor(const char *path)
{
    uint64_t fd;

    if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
        return STDOUT_FILENO;
    if (!strcmp(path, "/dev/stderr"))
        return STDERR_FILENO;
    if (!strncmp(path, DESCRIPTOR_PREFIX, strlen(DESCRIPTOR_PREFIX)) &&
        text_to_number(path + strlen(DESCRIPTOR_PREFIX), INT32_MAX, &fd))
        return (int)fd;
    return -1;
}

int output_file_create(struct output_file **out, const char *path, enum output_kind kind,
                       struct warnings *warnings, struct failure *failure)
{
    struct output_file *file = memory_new(1, sizeof(*file));
    int error = 0;

    file->path = memory_strdup(strcmp(path, "-") ? path : "standard output");
    file->kind = kind;
    file->end.directory = -1;
    file->fd = inherited_descriptor(path);
    file->inherited = file->fd >= 0;
    if (!file->inherited)
        error = open_named(file, failure);
    else if (kind == OUTPUT_FLIGHT_RECORDING)
        error = refuse_trimming(file, failure);
    else if (fcntl(file->fd, F_GETFD)) /* closed, or one of our own, which close at an exec */
        error = refuse(file, EBADF, failure);
    if (error) {
        output_file_close(file);
        return error;
    }
    if (file->unpublished)
        give_to_sudo_user(file->fd, warnings);
    *out = file;
    return 0;
}

void output_file_close(struct output_file *file)
{
    if (!file)
        return;
    if (file->unpublished)
        unlinkat(file->end.directory, file->unpublished, 0);
    if (!file->inherited)
        file_close(file->fd);
    file_close(file->end.directory);
    free(file->end.name);
    free(file->path);
    free(file->spare_name);
    free(file->old_name);
    free(file);
}

int output_file_descriptor(const struct output_file *file)
{
    return file->fd;
}

uint64_t output_file_size(const struct output_file *file)
{
    return file->size;
}

static int explain_write_error(const struct output_file *file, int error, struct failure *failure)
{
    if (error == ETIMEDOUT || error == EPIPE)
        return fail(failure, error, "the reader of %s has %s, so the rest of the output is lost",
                    file->path, error == EPIPE ? "closed it" : "stalled");
    if (file->kind == OUTPUT_RESULTS || !file->regular || file->unpublished ||
        ftruncate(file->fd, (off_t)file->size))
        return refuse(file, error, failure);
    return fail(failure, error, "can't write %s: %s; what was recorded until now can be read",
                file->path, strerror(error));
}

int output_file_append(struct output_file *file, const char *bytes, size_t count,
                       struct failure *failure)
{
    for (size_t done = 0; done < count;) {
        ssize_t written = file->regular ? write(file->fd, bytes + done, count - done)
                                        : stalled_reader_write(file->fd, bytes + done, count - done,
                                                               file->kind != OUTPUT_RESULTS);

        if (written >= 0)
            done += written;
        else if (errno != EINTR)
            return explain_write_error(file, errno, failure);
    }
    if (file->regular && !file->size && ftruncate(file->fd, (off_t)count))
        return refuse(file, errno, failure);
    file->size += count;
    return 0;
}

bool output_file_would_replace(const struct output_file *file)
{
    return file->unpublished && file->unpublished == file->spare_name;
}

int output_file_publish(struct output_file *file, struct failure *failure)
{
    int directory = file->end.directory;
    bool replaces = output_file_would_replace(file);

    file->unpublished = NULL;
    if (!replaces)
        return 0;
    bool is_free =
        !renameat(directory, file->end.name, directory, file->old_name) || errno == ENOENT;
    int error =
        is_free && !renameat(directory, file->spare_name, directory, file->end.name) ? 0 : errno;

    if (error)
        return fail(failure, error,
                    "can't keep %s as %s.old: %s; the new recording is %s beside it", file->path,
                    file->path, strerror(error), file->spare_name);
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
    return renameat(file->end.directory, file->spare_name, file->end.directory, file->end.name)
               ? -errno
               : 0;
}

int output_file_trim(struct output_file *file, uint64_t count, struct failure *failure)
{
    unlinkat(file->end.directory, file->spare_name, 0);
    int copy = create_private(file, file->spare_name);
    int error = copy < 0 ? copy : copy_tail(file, (off_t)count, copy);

    if (error) {
        file_close(copy);
        unlinkat(file->end.directory, file->spare_name, 0);
        return fail(failure, -error, "can't drop the oldest part of %s: %s", file->path,
                    strerror(-error));
    }
    close(file->fd);
    file->fd = copy;
    file->size -= count;
    return 0;
}
