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
#include "base/text.h"
#include "collect/cgroup/container_path.h"

struct alive {
    unsigned keys;
    htab_t names; /* of cgroups and containers */
};

/* Each line is NUMBER:CONTROLLERS:PATH. */
static void add_cgroups(struct alive *alive, const char *pid)
{
    char *text = file_read("/proc/%s/cgroup", pid), *rest = text;

    for (char *line; (line = strsep(&rest, "\n"));) {
        struct container_path container;

        strsep(&line, ":");
        strsep(&line, ":");
        if (!line)
            continue;
        text_pool_keep(alive->names, line);
        if (container_path_parse(line, &container) || container_path_guess_plain(line, &container))
            text_pool_keep(alive->names, container.id);
    }
    free(text);
}

struct alive *alive_list(unsigned keys)
{
    struct alive *alive = memory_new(1, sizeof(*alive));
    DIR *processes = keys & (KEY_CGROUP | KEY_CONTAINER) ? opendir("/proc") : NULL;

    alive->keys = keys;
    alive->names = text_pool_new();
    if (!processes)
        return alive;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        if (isdigit((unsigned char)entry->d_name[0]))
            add_cgroups(alive, entry->d_name);
    }
    closedir(processes);
    return alive;
}

void alive_free(struct alive *alive)
{
    if (!alive)
        return;
    htab_delete(alive->names);
    free(alive);
}

static bool task_exists(pid_t tid)
{
    return tid > 0 && (!kill(tid, 0) || errno == EPERM);
}

bool alive_has(const struct alive *alive, const struct identity *who)
{
    unsigned keys = alive->keys;

    if (keys & KEY_THREAD)
        return task_exists(who->tid);
    if (keys & (KEY_PROCESS | KEY_POOL))
        return task_exists(who->pid);
    /* Finding a name or a user would take a walk over every thread, so it lasts while it runs. */
    if (keys & (KEY_COMM | KEY_USER))
        return false;
    if (keys & KEY_CGROUP && who->cgroup)
        return htab_find(alive->names, who->cgroup);
    if (keys & KEY_CONTAINER && who->container_id)
        return htab_find(alive->names, who->container_id);
    return true;
}
