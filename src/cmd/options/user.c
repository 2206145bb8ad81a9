/* -u: a user's processes as the target. */
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/name_list.h"
#include "base/text.h"
#include "cmd/options/options.h"
#include "collect/processes.h"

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

void target_add_processes_of_user(struct target *target, const char *procfs)
{
    struct names entries = names_in_folder("%s", procfs);
    uint64_t uid = id_of_user(target->user), pid;
    uint32_t owner;

    target->pids = memory_new(entries.count, sizeof(*target->pids));
    for (size_t i = 0; i < entries.count; i++)
        if (text_to_number(entries.items[i], INT32_MAX, &pid) &&
            processes_read_user(procfs, (int)pid, &owner) && owner == uid)
            target->pids[target->pid_count++] = (pid_t)pid;
    names_release(&entries);
    if (!target->pid_count)
        options_refuse("-u: user '%s' has no process here", target->user);
}
