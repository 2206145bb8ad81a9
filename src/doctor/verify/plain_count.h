/* What bpfpmu is compared with: the kernel's own counting of one task. It uses the generic events
 * and none of bpfpmu's tables, so that the two can't share a mistake. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "doctor/verify/evidence.h"

struct plain_counters {
    int cycles, instructions, switches; /* descriptors, or negative errnos */
    /* The thread's CPU clock. perf's task-clock differs: it includes what a hypervisor stole. */
    clockid_t clock;
    uint64_t start_ns;
};

enum plain_mode {
    PLAIN_NONE, /* takes no counter, and so leaves rotating groups theirs */
    PLAIN_USER,
    PLAIN_ALL,
};

struct plain_counters verify_plain_open(pid_t tid, clockid_t clock, int cpu, enum plain_mode mode);
/* Reads them, and closes them. */
struct task_counts verify_plain_finish(struct plain_counters *counters);
/* Whether the PMU takes a filter for user mode. */
bool verify_plain_can_filter(int cpu);
/* Runs the chain under every free counter at once. The caller is bound to `core`'s CPU. */
void verify_plain_try_counters(struct core_evidence *core, uint64_t steps, enum plain_mode mode);
