/* The running machine as a source. */
#pragma once

#include <sys/types.h>

#include "base/cpuset.h"
#include "model/source.h"

#define LIVE_DEFAULT_TASKS 25000

/* At most one of pids, tids, cgroup, container and command_pid is set. */
struct target {
    pid_t *pids, *tids;
    size_t pid_count, tid_count;
    const char *cgroup, *container;
    pid_t command_pid; /* a child that has yet to exec, and counts from then */
    const char *command_name;
    bool no_inherit;
    bool show_outside; /* -a */
    bool some_cpus;    /* -C */
    struct cpuset cpus;
};

struct live_options {
    struct target target;
    const char *events, *topdown_method; /* as in struct plan_request */
    int topdown_level;
    bool user_only, kernel_only, leave_watchdog;
    unsigned leave_counters;
    /* Every key that rows will be summed by. Reads that none of them needs are skipped. */
    unsigned keys;
    bool estimate; /* --accuracy auto */
    unsigned max_tasks;
    const struct sampling_request *sampling; /* if known in advance, so that it finds a counter */
    const char *sysfs, *procfs, *btf;
    bool verbose;
};

/* Counting starts before this returns. `options` must outlive the source. */
int live_open(struct source **source, const struct live_options *options, struct failure *failure);
/* For a source that was opened with a command: makes `pid` a target from its next exec. */
void live_await_exec(struct source *source, pid_t pid);
