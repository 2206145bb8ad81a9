/* What a command asks of the live source. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/cpuset.h"
#include "base/expression/definitions.h"
#include "model/source.h"

/* The tasks to count. At most one of pids, tids, cgroup, container and command_pid is set. */
struct target {
    pid_t *pids, *tids;
    size_t pid_count, tid_count;
    const char *user; /* whose processes `pids` are, so that some may have ended since */
    const char *cgroup, *container;
    pid_t command_pid; /* a child process, counted from its next exec */
    const char *command_name;
    bool no_inherit;
    bool show_outside; /* -a */
    bool some_cpus;    /* -C */
    struct cpuset cpus;
};

/* Code to count inside. Each name is as typed: [BINARY:]NAME, or [BINARY:]PROVIDER:PROBE. */
struct region_request {
    const char *start;
    const char *end; /* NULL for the returns of the function `start` */
};

struct live_options {
    struct target target;
    const char *events, *topdown_part, *topdown_method; /* as in struct plan_request */
    const struct definitions *metrics;
    int topdown_level;
    bool user_only, kernel_only, leave_watchdog;
    unsigned leave_counters;
    /* Every key that rows will be summed by. Reads that no key needs are skipped. */
    unsigned keys;
    bool estimate; /* --accuracy auto */
    bool off_cpu;
    unsigned extras;   /* enum layout_extra; the user comes unasked */
    bool watches_cpus; /* for `cpu_use` in snapshots */
    const struct region_request *regions;
    size_t region_count;
    unsigned max_tasks;
    const struct sampling_request *sampling; /* if known in advance, to keep it a counter */
    const char *sysfs, *procfs, *btf, *event_lists;
    FILE *log; /* for libbpf's messages, or NULL */
};
