#include "doctor/holders.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

/* A server can have millions of descriptors. */
#define SEARCH_NS (3 * NS_PER_S)

static bool links_to(int folder, const char *name, const char *target)
{
    char found[32] = "";

    return readlinkat(folder, name, found, sizeof(found) - 1) > 0 && !strcmp(found, target);
}

static bool has_perf_event(const char *procfs, const char *pid, uint64_t deadline)
{
    char *path = memory_printf("%s/%s/fd", procfs, pid);
    DIR *folder = opendir(path);
    bool found = false;

    free(path);
    if (!folder)
        return false;
    for (struct dirent *entry;
         !found && duration_now(CLOCK_MONOTONIC) < deadline && (entry = readdir(folder));)
        found = links_to(dirfd(folder), entry->d_name, "anon_inode:[perf_event]");
    closedir(folder);
    return found;
}

void holders_find(struct check *check, const char *procfs)
{
    uint64_t pid, deadline = duration_now(CLOCK_MONOTONIC) + SEARCH_NS;
    DIR *folder = opendir(procfs);

    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (!text_to_number(entry->d_name, INT32_MAX, &pid) ||
            links_to(dirfd(folder), "self", entry->d_name) ||
            !has_perf_event(procfs, entry->d_name, deadline))
            continue;

        char *comm = file_read("%s/%s/comm", procfs, entry->d_name);
        if (comm)
            *memory_append(check->holders, check->holder_count, check->holder_capacity) =
                (struct holder){(int)pid, comm};
    }
    closedir(folder);
}
