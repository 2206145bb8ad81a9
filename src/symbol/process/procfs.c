#include "symbol/process/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define FIELDS_BEFORE_START_TIME 20 /* of the file "stat", counted from the end of the name */

static bool has_memory(const char *procfs, int thread)
{
    char *sizes = file_read("%s/%d/statm", procfs, thread);
    bool has = sizes && *sizes && *sizes != '0';

    free(sizes);
    return has;
}

int procfs_live_thread(const char *procfs, int pid)
{
    if (has_memory(procfs, pid))
        return pid;
    char *path = memory_printf("%s/%d/task", procfs, pid);
    DIR *threads = opendir(path);
    int found = 0;
    uint64_t tid;

    for (struct dirent *entry; threads && !found && (entry = readdir(threads));)
        if (text_to_number(entry->d_name, INT32_MAX, &tid) && has_memory(procfs, (int)tid))
            found = (int)tid;
    if (threads)
        closedir(threads);
    free(path);
    return found;
}

static bool parse_mapping(struct listed_mapping *listed, const char *line)
{
    struct mapping *mapping = &listed->mapping;
    unsigned major, minor;
    char mode[4];
    int path = 0;

    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4c %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &mapping->end, mode, &mapping->offset, &major, &minor,
               &listed->id.inode, &path) != 7)
        return false;
    listed->id.device = makedev(major, minor);
    listed->id.path = line + path;
    listed->executable = mode[2] == 'x';
    return true;
}

struct mapping_listing procfs_list_mappings(const char *procfs, int thread)
{
    struct mapping_listing listing = {.text = file_read("%s/%d/maps", procfs, thread)};
    uint64_t now = duration_kernel_now();
    size_t capacity = 0;

    for (char *rest = listing.text, *line; (line = strsep(&rest, "\n"));) {
        struct listed_mapping listed = {.mapping = {.since = now, .maybe_older = true}};

        if (parse_mapping(&listed, line))
            *memory_append(listing.items, listing.count, capacity) = listed;
    }
    return listing;
}

void mapping_listing_release(struct mapping_listing *listing)
{
    free(listing->text);
    free(listing->items);
}

/* A descriptor for an entry of the thread's folder; -1 if it is gone, or the same as ours. */
static int open_if_foreign(const char *procfs, int thread, const char *entry, bool always)
{
    char *theirs = memory_printf("%s/%d/%s", procfs, thread, entry);
    char *ours = memory_printf("%s/self/%s", procfs, entry);
    struct stat a, b;
    bool same = !always && stat(theirs, &a) == 0 && stat(ours, &b) == 0 && a.st_dev == b.st_dev &&
                a.st_ino == b.st_ino;
    int fd = same ? -1 : open(theirs, O_PATH | O_CLOEXEC);

    free(theirs);
    free(ours);
    return fd;
}

void procfs_read_surroundings(struct surroundings *surroundings, const char *procfs, int thread)
{
    char *status = file_read("%s/%d/status", procfs, thread);
    char *owner = status ? strstr(status, "\nUid:") : NULL;

    if (owner)
        sscanf(owner, " Uid: %*u %u", &surroundings->owner);
    free(status);
    surroundings->namespace_fd = open_if_foreign(procfs, thread, "ns/mnt", false);
    surroundings->root_fd =
        open_if_foreign(procfs, thread, "root", surroundings->namespace_fd >= 0);
}

static uint64_t read_start_time(const char *procfs, int pid)
{
    /* The process's own file would have the kernel sum all of its threads. */
    char *text = file_read("%s/%d/task/%d/stat", procfs, pid, pid);
    const char *field = text ? strrchr(text, ')') : NULL;
    uint64_t started = 0;

    for (int i = 0; field && i < FIELDS_BEFORE_START_TIME; i++)
        field = strchr(field + 1, ' ');
    if (field)
        started = duration_now(CLOCK_REALTIME) - duration_now(CLOCK_BOOTTIME) +
                  strtoull(field, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
    free(text);
    return started;
}

void procfs_read_birth(struct surroundings *surroundings, const char *procfs, int pid)
{
    char *status = file_read("%s/%d/status", procfs, pid);
    char *pids = status ? strstr(status, "\nNStgid:") : NULL;

    if (pids) {
        *strchrnul(pids + 1, '\n') = '\0';
        sscanf(strrchr(pids, '\t') ?: pids, "%d", &surroundings->own_pid);
    }
    free(status);
    surroundings->started = read_start_time(procfs, pid);
}

void surroundings_release(struct surroundings *surroundings)
{
    file_close(surroundings->root_fd);
    file_close(surroundings->namespace_fd);
}
