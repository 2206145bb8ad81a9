/* Topdown splits a core's time into parts, and a part into smaller parts. This is the tree of all
 * parts. The columns, JSON, Prometheus, the screen and the web page follow from it. */
#pragma once

#include <stdbool.h>

/* What is split. A method gives parts of one family. */
enum topdown_family {
    TOPDOWN_SLOTS,     /* shares of issue slots */
    TOPDOWN_CPI_STACK, /* cycles per instruction */
    TOPDOWN_STALLS,    /* shares of cycles, which may overlap */
    TOPDOWN_FAMILIES,
};

/* As in JSON: "topdown", "cpi_stack", "stalls". */
extern const char *const topdown_family_names[TOPDOWN_FAMILIES];

/* In the order of the columns. */
enum part_id {
    PART_NONE,
    PART_RETIRING,
    PART_BAD_SPECULATION,
    PART_FRONTEND_BOUND,
    PART_BACKEND_BOUND,
    PART_SMT_CONTENTION,
    PART_BAD_SPECULATION_OR_SMT,
    PART_HEAVY_OPERATIONS,
    PART_LIGHT_OPERATIONS,
    PART_BRANCH_MISPREDICTS,
    PART_MACHINE_CLEARS,
    PART_FETCH_LATENCY,
    PART_FETCH_BANDWIDTH,
    PART_MEMORY_BOUND,
    PART_RESOURCE_BOUND,
    PART_CORE_BOUND,
    PART_CPI_NOTHING_DISPATCHED,
    PART_CPI_FETCH_MISPREDICTS,
    PART_CPI_DISPATCH_STALL,
    PART_CPI_DISPATCH_MISPREDICTS,
    PART_CPI_ISSUE_STALL,
    PART_CPI_EXECUTION_STALL,
    PART_CPI_COMPLETION_STALL,
    PART_CPI_LOAD_STORE,
    PART_CPI_THREAD_BLOCKED,
    PART_CPI_ALL_FINISHED,
    PART_CPI_COMPLETING,
    PART_CPI_OTHER,
    PART_STALL_ANY,
    PART_STALL_FRONTEND,
    PART_STALL_BACKEND,
    PART_STALL_ARITHMETIC,
    PART_STALL_INSTRUCTION_CACHE,
    PART_STALL_DATA_CACHE,
    PART_STALL_BRANCH_MISPREDICTS,
    PART_COUNT,
};

/* On the web page, where --c0 in page.css is blue. */
enum part_colour {
    COLOUR_ANY,
    COLOUR_BLUE,
    COLOUR_GREEN = COLOUR_BLUE + 2,
    COLOUR_PURPLE,
    COLOUR_RED,
    COLOUR_GREY = COLOUR_BLUE + 6,
};

struct part {
    enum topdown_family family;
    const char *name; /* as in JSON; unique among the parts of one method */
    const char *heading, *help;
    const struct part *parent; /* NULL at level 1 */
    const struct part *rest;   /* the sibling that gets what this part leaves of the parent */
    const char *brief;         /* a narrow column's heading; NULL for the start of `heading` */
    enum part_colour colour;
    bool is_rare;         /* few CPUs give it, so its absence is worth no mention */
    bool includes_others; /* it overlaps all its siblings, so a stacked bar leaves it out */
};

extern const struct part part_tree[PART_COUNT];

/* 1 without a parent, 2 under a part of level 1, and so on. */
unsigned part_level(const struct part *part);
