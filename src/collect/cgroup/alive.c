#include "collect/cgroup/alive.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <libiberty/hashtab.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "collect/cgroup/container_path.h"

struct census {
    unsigned keys;
    htab_t names; /* of cgroups and containers */
};

static void add_name(struct census *census, const char *name)
{
    void **slot = htab_find_slot(census->names, name, INSERT);

    if (!*slot)
        *slot = memory_strdup(name);
}

/* Each line is NUMBER:CONTROLLERS:PATH. */
static void add_cgroups(struct census *census, const char *pid)
{
    char *text = file_read("/proc/%s/cgroup", pid), *rest = text;

    for (char *line; (line = strsep(&rest, "\n"));) {
        struct container_path container;

        strsep(&line, ":");
        strsep(&line, ":");
        if (!line)
            continue;
        add_name(census, line);
        if (container_path_parse(line, &container))
            add_name(census, container.id);
    }
    free(text);
}

struct census *census_take(unsigned keys)
{
    struct census *census = memory_new(1, sizeof(*census));
    DIR *processes = keys & (KEY_CGROUP | KEY_CONTAINER) ? opendir("/proc") : NULL;

    census->keys = keys;
    census->names = htab_create_alloc(64, htab_hash_string, htab_eq_string, free, memory_new, free);
    if (!processes)
        return census;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        if (isdigit((unsigned char)entry->d_name[0]))
            add_cgroups(census, entry->d_name);
    }
    closedir(processes);
    return census;
}

void census_free(struct census *census)
{
    if (!census)
        return;
    htab_delete(census->names);
    free(census);
}

static bool task_exists(pid_t tid)
{
    return tid > 0 && (!kill(tid, 0) || errno == EPERM);
}

bool census_has(const struct census *census, const struct identity *who)
{
    unsigned keys = census->keys;

    if (keys & KEY_THREAD)
        return task_exists(who->tid);
    if (keys & (KEY_PROCESS | KEY_POOL))
        return task_exists(who->pid);
    /* Finding a name would take a walk over every thread, so it lasts for as long as it runs. */
    if (keys & KEY_COMM)
        return false;
    if (keys & KEY_CGROUP && who->cgroup)
        return htab_find(census->names, who->cgroup);
    if (keys & KEY_CONTAINER && who->container_id)
        return htab_find(census->names, who->container_id);
    return true;
}
