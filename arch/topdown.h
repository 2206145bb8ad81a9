/* From one kind of core's counts to where its time went. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum topdown_family {
    TOPDOWN_NONE,
    TOPDOWN_SLOTS,     /* shares of issue slots: "topdown" in JSON */
    TOPDOWN_CPI_STACK, /* cycles per instruction: "cpi_stack" */
    TOPDOWN_STALLS,    /* shares of cycles, which may overlap: "stalls" */
};

/* Everything that a recording must keep for the formulas to run again on another machine. */
struct topdown_setup {
    char method[32]; /* names the formulas; empty if there are none */
    unsigned width;  /* slots per cycle, where the formulas need it */
    unsigned level;
};

struct topdown_input {
    const char *name; /* the counter's name in the layout */
    double count;     /* scaled for coverage and by the sysfs scale */
};

#define TOPDOWN_MAX_PARTS 24

/* The parts of one result are all of one family. Their names, with level 2 in brackets:
 * slots      retiring (heavy_operations, light_operations), bad_speculation (branch_mispredicts,
 *            machine_clears), frontend_bound (fetch_latency, fetch_bandwidth), backend_bound
 *            (memory_bound or resource_bound, core_bound), smt_contention;
 *            bad_speculation_or_smt where those two can't be told apart
 * CPI stack  nothing_dispatched or dispatch_stall (branch_mispredicts), issue_stall,
 *            execution_stall, completion_stall (load_store), thread_blocked, all_finished,
 *            completing, other
 * stalls     frontend, backend, any, instruction_cache, data_cache, arithmetic,
 *            branch_mispredicts */
struct topdown_part {
    const char *name;   /* static, as in JSON: "retiring", "memory_bound" */
    const char *parent; /* NULL at level 1 */
    enum topdown_family family;
    double value;
};

struct topdown {
    const char *missing; /* static; why there are no parts */
    bool invalid;        /* the counts contradict each other; the parts aren't clamped */
    double slots;        /* what the TOPDOWN_SLOTS parts are shares of */
    double cycles;
    size_t part_count;
    struct topdown_part parts[TOPDOWN_MAX_PARTS];
};

/* Tens of milliseconds, which hold an interrupt or a switch and the stalls that follow it. */
#define TOPDOWN_STUCK_AFTER_CYCLES 100000000

/* Whether that counter's slots would go to another part, if it stood still for so many cycles. */
bool topdown_must_move(const struct topdown_setup *setup, const char *counter);
/* A counter that was planned but not measured has the count NaN. */
void topdown_compute(const struct topdown_setup *setup, const struct topdown_input *inputs,
                     size_t input_count, struct topdown *result);
/* NULL if there is no such part. */
const struct topdown_part *topdown_find(const struct topdown *topdown, const char *name);
