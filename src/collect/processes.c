#include "collect/processes.h"

#include <fcntl.h>
#include <libiberty/hashtab.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "collect/count/command_lines.h"

struct user {
    uint64_t uid;
    char name[64];
};

/* What procfs said of a process in this interval. */
struct seen {
    uint64_t pid;
    bool is_read;
    struct identity who; /* without strings */
};

struct processes {
    const struct live_options *options;
    struct counting *counting;
    htab_t users;
};

struct processes *processes_new(const struct live_options *options, struct counting *counting)
{
    struct processes *processes = memory_new(1, sizeof(*processes));

    *processes = (struct processes){options, counting, memory_id_table()};
    return processes;
}

void processes_free(struct processes *processes)
{
    if (!processes)
        return;
    htab_delete(processes->users);
    free(processes);
}

static const char *user_name(struct processes *processes, uint32_t uid)
{
    struct user *user = memory_id_entry(processes->users, uid, sizeof(*user));

    if (!*user->name) {
        const struct passwd *entry = getpwuid(uid);

        if (entry && *entry->pw_name && strlen(entry->pw_name) < sizeof(user->name))
            snprintf(user->name, sizeof(user->name), "%s", entry->pw_name);
        else
            snprintf(user->name, sizeof(user->name), "%u", uid);
    }
    return user->name;
}

/* The name may hold anything, so it ends at the last parenthesis. */
static bool read_status(const char *procfs, int pid, struct identity *who)
{
    char *text = file_read("%s/%d/stat", procfs, pid);
    const char *start = text ? strchr(text, '(') : NULL, *end = start ? strrchr(start, ')') : NULL;
    unsigned long long pages;
    bool is_read = end && sscanf(end,
                                 ") %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s "
                                 "%*s %*s %*s %*s %*s %llu",
                                 &who->state, &who->ppid, &pages) == 3;

    if (is_read) {
        who->pid = who->tid = pid;
        who->resident_bytes = pages * getpagesize();
        snprintf(who->process_comm, ROW_COMM_SIZE, "%.*s", (int)(end - start - 1), start + 1);
    }
    free(text);
    return is_read;
}

static char *read_command_line(const char *procfs, int pid)
{
    char *path = memory_printf("%s/%d/cmdline", procfs, pid), arguments[COMMAND_LINE_SIZE];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, arguments, sizeof(arguments));

    file_close(fd);
    free(path);
    return size > 0 ? command_line_text(arguments, size) : NULL;
}

/* By now the PID may run another program, or be another process's, and then has nothing to say. */
static void read_living(struct processes *processes, const struct identity *row, struct seen *seen)
{
    const char *procfs = processes->options->procfs;
    struct command_lines *lines = counting_command_lines(processes->counting);
    char *line = lines ? read_command_line(procfs, row->pid) : NULL;
    bool is_same = read_status(procfs, row->pid, &seen->who) &&
                   !strcmp(seen->who.process_comm, row->process_comm);

    counting_service(processes->counting);
    if (is_same && line)
        command_lines_retitle(lines, row, line);
    seen->is_read = is_same;
    free(line);
}

static void describe(struct processes *processes, htab_t seen_pids, struct snapshot *snapshot,
                     struct identity *who)
{
    unsigned extras = snapshot->layout->extras;
    struct command_lines *lines = counting_command_lines(processes->counting);

    who->user = snapshot_keep_string(snapshot, user_name(processes, who->uid));
    if (!(extras & (EXTRA_COMMAND_LINE | EXTRA_STATUS)) || who->pid <= 0)
        return;
    struct seen *seen = memory_id_entry(seen_pids, who->pid, sizeof(*seen));

    if (!seen->is_read && !who->ended)
        read_living(processes, who, seen);
    if (who->state && seen->is_read && !strcmp(seen->who.process_comm, who->process_comm))
        who->resident_bytes = seen->who.resident_bytes;
    if (lines)
        who->cmdline = snapshot_keep_string(snapshot, command_lines_find(lines, who));
}

void processes_describe(struct processes *processes, struct snapshot *snapshot)
{
    htab_t seen_pids = memory_id_table();

    for (size_t region = 0; region <= snapshot->layout->region_count; region++) {
        struct snapshot *part = region ? snapshot->regions[region - 1] : snapshot;

        for (size_t i = 0; i < part->row_count; i++)
            describe(processes, seen_pids, part, &part->rows[i]->who);
    }
    htab_delete(seen_pids);
}

bool processes_find(struct processes *processes, int pid, struct snapshot *snapshot,
                    struct identity *who)
{
    const char *procfs = processes->options->procfs;
    char *line = read_command_line(procfs, pid);
    bool exists = read_status(procfs, pid, who) && processes_read_user(procfs, pid, &who->uid);

    memcpy(who->comm, who->process_comm, ROW_COMM_SIZE);
    who->cmdline = snapshot_keep_string(snapshot, line);
    who->user = exists ? snapshot_keep_string(snapshot, user_name(processes, who->uid)) : NULL;
    free(line);
    return exists;
}

bool processes_read_user(const char *procfs, int pid, uint32_t *uid)
{
    char *status = file_read("%s/%d/status", procfs, pid);
    const char *line = status ? strstr(status, "\nUid:") : NULL;
    bool is_read = line && sscanf(line, " Uid: %*u %u", uid) == 1;

    free(status);
    return is_read;
}
