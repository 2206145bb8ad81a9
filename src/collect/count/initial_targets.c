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

struct initial_targets {
    const char *procfs;
    bool threads, descendants;
    struct proc_task *tasks;
    size_t count, capacity;
    htab_t pids; /* of `tasks`, shifted to keep clear of the table's own markers */
};

static bool read_task(const struct initial_targets *initial, pid_t pid, struct proc_task *task)
{
    /* The process's own file would have the kernel sum all of its threads. */
    char *text = file_read("%s/%d/task/%d/stat", initial->procfs, pid, pid);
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
    task->ended = !found || (strchr("ZX", state) && (initial->threads || threads <= 1));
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

static void add_task(struct initial_targets *initial, const struct proc_task *task)
{
    *htab_find_slot(initial->pids, pid_key(task->pid), INSERT) = pid_key(task->pid);
    initial->tasks = memory_grow(initial->tasks, initial->count, &initial->capacity, sizeof(*task));
    initial->tasks[initial->count++] = *task;
}

/* One pass over the processes. Returns whether it found a new child of a target. */
static bool add_children(struct initial_targets *initial)
{
    DIR *directory = initial->descendants ? opendir(initial->procfs) : NULL;
    size_t before = initial->count;

    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        struct proc_task task;
        uint64_t pid;

        if (text_to_number(entry->d_name, INT32_MAX, &pid) &&
            !htab_find(initial->pids, pid_key((pid_t)pid)) &&
            read_task(initial, (pid_t)pid, &task) && htab_find(initial->pids, pid_key(task.parent)))
            add_task(initial, &task);
    }
    if (directory)
        closedir(directory);
    return initial->count > before;
}

static pid_t process_of(const struct initial_targets *initial, pid_t tid)
{
    static const char field[] = "\nTgid:";
    char *status = file_read("%s/%d/status", initial->procfs, tid);
    const char *line = status ? strstr(status, field) : NULL;
    pid_t pid = line ? (pid_t)strtol(line + strlen(field), NULL, 10) : tid;

    free(status);
    return pid;
}

static int add_named(struct initial_targets *initial, pid_t id, struct failure *failure)
{
    struct proc_task task;

    if (!read_task(initial, id, &task) || task.ended)
        return fail(failure, ESRCH,
                    "no running %s %d; 'ps -eL' lists those that this PID namespace can see",
                    initial->threads ? "thread" : "process", id);

    pid_t process = initial->threads ? id : process_of(initial, id);

    if (process != id)
        return fail(failure, ESRCH,
                    "%d is a thread of process %d; use -t %d for the thread, or -p %d for them all",
                    id, process, id, process);
    add_task(initial, &task);
    return 0;
}

int initial_targets_new(struct initial_targets **out, const struct target *target,
                        const char *procfs, struct failure *failure)
{
    struct initial_targets *initial = memory_new(1, sizeof(*initial));

    initial->procfs = procfs;
    initial->threads = target->tid_count;
    /* A user's processes are all named already, and their children may be another's. */
    initial->descendants = !initial->threads && !target->no_inherit && !target->user;
    initial->pids = htab_create_alloc(64, hash_pid, htab_eq_pointer, NULL, memory_new, free);
    for (size_t i = 0; i < target->pid_count + target->tid_count; i++) {
        int error =
            add_named(initial, initial->threads ? target->tids[i] : target->pids[i], failure);

        if (error && !target->user) {
            initial_targets_free(initial);
            return error;
        }
    }
    while (add_children(initial))
        continue;
    *out = initial;
    return 0;
}

void initial_targets_free(struct initial_targets *initial)
{
    if (!initial)
        return;
    htab_delete(initial->pids);
    free(initial->tasks);
    free(initial);
}

size_t initial_targets_capacity(const struct initial_targets *initial)
{
    return initial->count + (initial->descendants ? SPARE_PIDS : 0);
}

int initial_targets_publish(struct initial_targets *initial, const struct programs *programs,
                            struct failure *failure)
{
    /* What a published process forks is the programs' to follow, so each pass is needed only for
     * the children of those that the last one found. A target that never stops forking always has
     * new ones, hence the limit. */
    static const unsigned max_passes = 4;
    const __u8 present = 1;
    size_t published = 0;

    for (unsigned pass = 0; published < initial->count; pass++) {
        for (; published < initial->count; published++)
            if (bpf_map_update_elem(programs->initial_pids_map, &initial->tasks[published].pid,
                                    &present, BPF_ANY))
                return fail(failure, errno,
                            "the target forked more than %d processes while bpfpmu started; count "
                            "its cgroup with -G instead",
                            SPARE_PIDS);
        if (pass < max_passes)
            add_children(initial);
    }
    return 0;
}

bool initial_targets_all_ended(struct initial_targets *initial, const struct programs *programs)
{
    /* One that still runs is enough, so each call reads about one file. */
    for (; initial->count; initial->count--) {
        const struct proc_task *known = &initial->tasks[initial->count - 1];
        struct proc_task now;

        if (read_task(initial, known->pid, &now) && !now.ended &&
            now.start_time == known->start_time)
            return false;
    }
    /* The deaths first, so that a task which forks and exits meanwhile isn't taken for the last. */
    uint32_t living = 0;

    for (int cpu = 0; cpu < programs->cpu_count; cpu++)
        living -= __atomic_load_n(&programs->cpus[cpu].deaths, __ATOMIC_ACQUIRE);
    for (int cpu = 0; cpu < programs->cpu_count; cpu++)
        living += __atomic_load_n(&programs->cpus[cpu].births, __ATOMIC_ACQUIRE);
    return (int32_t)living <= 0;
}
