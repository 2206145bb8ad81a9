/* -u: a user's processes as the target. */
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/name_list.h"
#include "base/text.h"
#include "cmd/options/options.h"

static uint64_t id_of_user(const char *user)
{
    const struct passwd *entry = getpwnam(user);
    uint64_t uid;

    if (entry)
        return entry->pw_uid;
    if (!text_to_number(user, UINT32_MAX, &uid))
        options_refuse("-u: there is no user '%s'; give a name or a number", user);
    return uid;
}

/* The effective ID, as for top and ps. */
static bool runs_as(const char *procfs, uint64_t pid, uint64_t uid)
{
    char *status = file_read("%s/%d/status", procfs, (int)pid);
    const char *line = status ? strstr(status, "\nUid:") : NULL;
    unsigned effective;
    bool runs = line && sscanf(line, " Uid: %*u %u", &effective) == 1 && effective == uid;

    free(status);
    return runs;
}

void target_add_processes_of_user(struct target *target, const char *procfs)
{
    struct names entries = names_in_folder("%s", procfs);
    uint64_t uid = id_of_user(target->user), pid;

    target->pids = memory_new(entries.count, sizeof(*target->pids));
    for (size_t i = 0; i < entries.count; i++)
        if (text_to_number(entries.items[i], INT32_MAX, &pid) && runs_as(procfs, pid, uid))
            target->pids[target->pid_count++] = (pid_t)pid;
    names_release(&entries);
    if (!target->pid_count)
        options_refuse("-u: user '%s' has no process here", target->user);
}
