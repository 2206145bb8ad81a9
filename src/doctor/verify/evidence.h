/* What `doctor --verify` measured, before any of it is judged. */
#pragma once

#include "metric/measure.h"

#define EVIDENCE_MAX_COUNTERS 32

enum known_loop {
    LOOP_RETIRING,
    LOOP_MEMORY,
    LOOP_MISPREDICTS,
    LOOP_FRONTEND,
    LOOP_CHAIN, /* the one whose instructions are known; the others are known by their bottleneck */
};

#define BOTTLENECK_LOOPS LOOP_CHAIN

struct task_counts {
    struct value instructions, cycles, cpu_ns, switches;
};

struct task_evidence {
    double known_instructions; /* in user mode */
    struct task_counts ours, plain;
    /* Where the counters didn't suffice for both, the plain cycles and instructions are those of a
     * second run, which took this long. Otherwise 0. */
    double apart_ns;
};

/* Of one kind of core. */
struct core_evidence {
    const char *pmu, *model, *cpuid;
    int cpu;
    const char *untried;                  /* why nothing ran, or NULL */
    const char *method;                   /* of topdown, or NULL */
    bool rotates;                         /* some of the default events take turns */
    struct task_evidence user, whole;     /* the chain: in user mode, and with the default events */
    struct task_evidence pair[2];         /* two tasks that hand a CPU to each other */
    struct value compute_ipc, memory_ipc; /* by the plain counters */
    bool topdown_ran[BOTTLENECK_LOOPS];
    struct topdown topdowns[BOTTLENECK_LOOPS];
    /* The chain's instructions on every counter that is free to count them. */
    double counters[EVIDENCE_MAX_COUNTERS], counters_known;
    size_t counter_count;
    const char *counters_missing;
};

struct evidence {
    const char *kernel, *arch;
    const char *hypervisor; /* or NULL */
    bool watchdog;
    struct core_evidence cores[LAYOUT_MAX_KINDS];
    size_t core_count;
    struct htab *strings; /* a text pool */
};

struct value task_counts_ipc(const struct task_counts *counts);
/* Static or the evidence's: why the loops' bottlenecks can't show on this PMU, or NULL. It goes by
 * the plain counters alone, so that no fault of bpfpmu's can excuse itself. */
const char *evidence_why_no_bottlenecks(const struct core_evidence *core);
