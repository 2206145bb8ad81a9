/* Makes a snapshot's rows from an interval's task entries and CPU accounts (bpf/count/shared.h). */
#pragma once

#include "collect/count/entry_reader.h"

struct attribution {
    const struct programs *programs;
    struct cgroup_paths *paths;
    const struct cpuset *cpus;
    uint32_t interval;
    bool rows_are_cpus;
    pid_t command_pid;
    uint64_t run_start_ns, end_ns; /* on the programs' clock; the end is the snapshot's `time` */
};

/* Frees the entries, and clears the accounts for the interval after next. */
void attribution_fill(const struct attribution *attribution, struct entry_list *ran,
                      struct snapshot *snapshot);
