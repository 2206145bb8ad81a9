#include "base/trusted_path.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_LINKS 40 /* the kernel's own limit */

struct walk {
    const char *path; /* as typed */
    struct path_end *end;
    unsigned links;
    struct failure *failure;
};

static int follow(struct walk *walk, const char *path, bool follows_last);

unsigned trusted_path_invoker(void)
{
    const char *user = secure_getenv("SUDO_UID");
    uint64_t uid;

    return user && !geteuid() && text_to_number(user, UINT32_MAX - 1, &uid) ? uid : geteuid();
}

static int refuse(const struct walk *walk, int error)
{
    return fail(walk->failure, error, "can't write '%s': %s", walk->path, strerror(error));
}

static int enter(struct walk *walk, const char *name, int flags)
{
    int directory = openat(walk->end->directory, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

    if (directory < 0)
        return refuse(walk, errno);
    file_close(walk->end->directory);
    walk->end->directory = directory;
    return 0;
}

static bool is_in_procfs(int fd)
{
    struct statfs filesystem;

    return !fstatfs(fd, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC;
}

/* The link is held open, so that its owner and its text belong together. */
static int follow_if_link(struct walk *walk)
{
    struct path_end *end = walk->end;
    int link = openat(end->directory, end->name, O_PATH | O_NOFOLLOW | O_CLOEXEC), error = 0;
    char target[PATH_MAX] = "";
    struct stat status;

    if (link >= 0 && !fstat(link, &status) && S_ISLNK(status.st_mode)) {
        if (status.st_uid && status.st_uid != trusted_path_invoker())
            error = fail(walk->failure, EPERM,
                         "can't write '%s': '%s' is another user's symbolic link, which could lead "
                         "anywhere; name the file itself",
                         walk->path, end->name);
        else if (is_in_procfs(link))
            end->is_descriptor_link = true;
        else if (++walk->links > MAX_LINKS)
            error = refuse(walk, ELOOP);
        else if (readlinkat(link, "", target, sizeof(target) - 1) < 0)
            error = refuse(walk, errno);
    }
    file_close(link);
    return error || !*target ? error : follow(walk, target, true);
}

static int follow(struct walk *walk, const char *path, bool follows_last)
{
    struct path_end *end = walk->end;
    char *copy = memory_strdup(path), *rest = copy;
    int error = *path == '/' ? enter(walk, "/", 0) : 0;

    while (!error && rest) {
        const char *name = strsep(&rest, "/");

        free(end->name);
        end->name = memory_strdup(*name ? name : ".");
        end->is_descriptor_link = false;
        if (rest || follows_last)
            error = follow_if_link(walk);
        if (!error && rest)
            error = enter(walk, end->name, end->is_descriptor_link ? 0 : O_NOFOLLOW);
    }
    free(copy);
    return error;
}

int trusted_path_follow(struct path_end *end, const char *path, bool follows_last,
                        struct failure *failure)
{
    struct walk walk = {path, end, 0, failure};

    *end = (struct path_end){.directory = AT_FDCWD};
    return (*path == '/' ? 0 : enter(&walk, ".", 0)) ?: follow(&walk, path, follows_last);
}
