/* Makes a snapshot's rows from an interval's task entries and CPU accounts (bpf/count/shared.h). */
#pragma once

#include "collect/count/entry_reader.h"
#include "collect/count/sleepers.h"

struct attribution {
    const struct programs *programs;
    struct cgroup_paths *paths;
    struct sleepers *sleepers; /* NULL without --off-cpu */
    const struct cpuset *cpus;
    uint32_t interval;
    uint64_t cpu_ns; /* these two as in struct boundary */
    unsigned left_asleep;
    /* An unseen slice may be under the wrong CPU or cgroup: of a task that migrated, or of any. */
    bool doubt_migrants, doubt_all;
    bool ends_run;
    uint64_t run_start_ns, end_ns; /* on the programs' clock; the end is the snapshot's `time` */
};

/* The snapshot has its time and its losses already. Frees the entries, and clears the accounts for
 * the interval after next. */
void attribution_fill(const struct attribution *attribution, struct entry_list *ran,
                      struct snapshot *snapshot);
