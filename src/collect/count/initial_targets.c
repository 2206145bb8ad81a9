#include "collect/count/initial_targets.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define SPARE_PIDS 4096

struct proc_task {
    pid_t pid, parent;
    unsigned long long start_time; /* tells it from a later task with its PID */
    bool ended;
};

struct wanted {
    const char *procfs;
    bool threads, descendants;
    struct proc_task *tasks;
    size_t count, capacity;
    htab_t pids; /* of `tasks`, shifted to keep clear of the table's own markers */
};

static bool read_task(const struct wanted *wanted, pid_t pid, struct proc_task *task)
{
    /* The process's own file would have the kernel sum all of its threads. */
    char *text = file_read("%s/%d/task/%d/stat", wanted->procfs, pid, pid);
    /* The name before it can hold anything. */
    const char *fields = text ? strrchr(text, ')') : NULL;
    char state;
    long threads;
    bool found =
        fields &&
        sscanf(fields,
               ") %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %*s %llu",
               &state, &task->parent, &threads, &task->start_time) == 4;

    task->pid = pid;
    /* A process goes on after its leader's exit while it has other threads. */
    task->ended = !found || (strchr("ZX", state) && (wanted->threads || threads <= 1));
    free(text);
    return found;
}

static void *pid_key(pid_t pid)
{
    return (void *)((uintptr_t)pid + 2);
}

static hashval_t hash_pid(const void *key)
{
    return (uintptr_t)key;
}

static void add_task(struct wanted *wanted, const struct proc_task *task)
{
    *htab_find_slot(wanted->pids, pid_key(task->pid), INSERT) = pid_key(task->pid);
    wanted->tasks = memory_grow(wanted->tasks, wanted->count, &wanted->capacity, sizeof(*task));
    wanted->tasks[wanted->count++] = *task;
}

/* One pass over the processes. Returns whether it found a new child of a wanted one. */
static bool add_children(struct wanted *wanted)
{
    DIR *directory = wanted->descendants ? opendir(wanted->procfs) : NULL;
    size_t before = wanted->count;

    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        struct proc_task task;
        uint64_t pid;

        if (text_to_number(entry->d_name, INT32_MAX, &pid) &&
            !htab_find(wanted->pids, pid_key((pid_t)pid)) && read_task(wanted, (pid_t)pid, &task) &&
            htab_find(wanted->pids, pid_key(task.parent)))
            add_task(wanted, &task);
    }
    if (directory)
        closedir(directory);
    return wanted->count > before;
}

static pid_t process_of(const struct wanted *wanted, pid_t tid)
{
    static const char field[] = "\nTgid:";
    char *status = file_read("%s/%d/status", wanted->procfs, tid);
    const char *line = status ? strstr(status, field) : NULL;
    pid_t pid = line ? (pid_t)strtol(line + strlen(field), NULL, 10) : tid;

    free(status);
    return pid;
}

static int add_named(struct wanted *wanted, pid_t id, struct failure *failure)
{
    struct proc_task task;

    if (!read_task(wanted, id, &task) || task.ended)
        return fail(failure, ESRCH,
                    "no running %s %d; 'ps -eL' lists those that this PID namespace can see",
                    wanted->threads ? "thread" : "process", id);

    pid_t process = wanted->threads ? id : process_of(wanted, id);

    if (process != id)
        return fail(failure, ESRCH,
                    "%d is a thread of process %d; use -t %d for the thread, or -p %d for them all",
                    id, process, id, process);
    add_task(wanted, &task);
    return 0;
}

int wanted_new(struct wanted **out, const struct target *target, const char *procfs,
               struct failure *failure)
{
    struct wanted *wanted = memory_new(1, sizeof(*wanted));

    wanted->procfs = procfs;
    wanted->threads = target->tid_count;
    wanted->descendants = !wanted->threads && !target->no_inherit;
    wanted->pids = htab_create_alloc(64, hash_pid, htab_eq_pointer, NULL, memory_new, free);
    for (size_t i = 0; i < target->pid_count + target->tid_count; i++) {
        int error = add_named(wanted, wanted->threads ? target->tids[i] : target->pids[i], failure);

        if (error) {
            wanted_free(wanted);
            return error;
        }
    }
    while (add_children(wanted))
        continue;
    *out = wanted;
    return 0;
}

void wanted_free(struct wanted *wanted)
{
    if (!wanted)
        return;
    htab_delete(wanted->pids);
    free(wanted->tasks);
    free(wanted);
}

size_t wanted_capacity(const struct wanted *wanted)
{
    return wanted->count + (wanted->descendants ? SPARE_PIDS : 0);
}

int wanted_publish(struct wanted *wanted, const struct programs *programs, struct failure *failure)
{
    /* What a published process forks is the programs' to follow, so each pass is needed only for
     * the children of those that the last one found. A target that never stops forking always has
     * new ones, hence the limit. */
    static const unsigned max_passes = 4;
    const __u8 present = 1;
    size_t published = 0;

    for (unsigned pass = 0; published < wanted->count; pass++) {
        for (; published < wanted->count; published++)
            if (bpf_map_update_elem(programs->wanted_map, &wanted->tasks[published].pid, &present,
                                    BPF_ANY))
                return fail(failure, errno,
                            "the target forked more than %d processes while bpfpmu started; count "
                            "its cgroup with -G instead",
                            SPARE_PIDS);
        if (pass < max_passes)
            add_children(wanted);
    }
    return 0;
}

bool wanted_all_ended(struct wanted *wanted, const struct programs *programs)
{
    /* One that still runs is enough, so each call reads about one file. */
    for (; wanted->count; wanted->count--) {
        const struct proc_task *known = &wanted->tasks[wanted->count - 1];
        struct proc_task now;

        if (read_task(wanted, known->pid, &now) && !now.ended &&
            now.start_time == known->start_time)
            return false;
    }
    return __atomic_load_n(&programs->control->born, __ATOMIC_RELAXED) <= 0;
}
