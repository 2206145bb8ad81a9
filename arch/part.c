#include "arch/part.h"

const char *const topdown_family_names[TOPDOWN_FAMILIES] = {
    [TOPDOWN_SLOTS] = "topdown", [TOPDOWN_CPI_STACK] = "cpi_stack", [TOPDOWN_STALLS] = "stalls"};

#define PART(id) (&part_tree[PART_##id])
#define CPI(name, heading) \
    TOPDOWN_CPI_STACK, name, heading, .help = "cycles per instruction spent on this"
#define STALL(name, heading) \
    TOPDOWN_STALLS, name, heading, .help = "share of cycles stalled on this"

/* clang-format off */
const struct part part_tree[PART_COUNT] = {
    [PART_RETIRING] = {TOPDOWN_SLOTS, "retiring", "%RETIRE",
        "slots that did useful work", .colour = COLOUR_GREEN},
    [PART_BAD_SPECULATION] = {TOPDOWN_SLOTS, "bad_speculation", "%BADSPEC",
        "slots spent on work thrown away", .colour = COLOUR_RED},
    [PART_FRONTEND_BOUND] = {TOPDOWN_SLOTS, "frontend_bound", "%FRONT",
        "slots short of instructions", .colour = COLOUR_PURPLE, .brief = "FE"},
    [PART_BACKEND_BOUND] = {TOPDOWN_SLOTS, "backend_bound", "%BACK",
        "slots waiting for data or a unit", .colour = COLOUR_BLUE, .brief = "BE"},
    [PART_SMT_CONTENTION] = {TOPDOWN_SLOTS, "smt_contention", "%SMT",
        "slots given to the sibling (AMD)", .colour = COLOUR_GREY, .is_rare = true},
    [PART_BAD_SPECULATION_OR_SMT] = {TOPDOWN_SLOTS, "bad_speculation_or_smt", "%BAD+SMT",
        "those two, where not told apart (AMD)", .colour = COLOUR_RED, .is_rare = true},
    [PART_HEAVY_OPERATIONS] = {TOPDOWN_SLOTS, "heavy_operations", "%HEAVY",
        "retiring: instructions of several uops", .parent = PART(RETIRING),
        .rest = PART(LIGHT_OPERATIONS)},
    [PART_LIGHT_OPERATIONS] = {TOPDOWN_SLOTS, "light_operations", "%LIGHT",
        "retiring: the rest", .parent = PART(RETIRING)},
    [PART_BRANCH_MISPREDICTS] = {TOPDOWN_SLOTS, "branch_mispredicts", "%MISPRED",
        "bad speculation: wrong branches", .parent = PART(BAD_SPECULATION),
        .rest = PART(MACHINE_CLEARS)},
    [PART_MACHINE_CLEARS] = {TOPDOWN_SLOTS, "machine_clears", "%CLEARS",
        "bad speculation: pipeline flushes", .parent = PART(BAD_SPECULATION)},
    [PART_FETCH_LATENCY] = {TOPDOWN_SLOTS, "fetch_latency", "%FETCHLAT",
        "frontend: nothing delivered", .parent = PART(FRONTEND_BOUND),
        .rest = PART(FETCH_BANDWIDTH)},
    [PART_FETCH_BANDWIDTH] = {TOPDOWN_SLOTS, "fetch_bandwidth", "%FETCHBW",
        "frontend: too little delivered", .parent = PART(FRONTEND_BOUND)},
    [PART_MEMORY_BOUND] = {TOPDOWN_SLOTS, "memory_bound", "%MEMORY",
        "backend: caches and memory", .parent = PART(BACKEND_BOUND), .rest = PART(CORE_BOUND)},
    [PART_RESOURCE_BOUND] = {TOPDOWN_SLOTS, "resource_bound", "%RESOURCE",
        "backend: full buffers (E-cores)", .parent = PART(BACKEND_BOUND),
        .rest = PART(CORE_BOUND), .is_rare = true},
    [PART_CORE_BOUND] = {TOPDOWN_SLOTS, "core_bound", "%CORE",
        "backend: dependencies and busy units", .parent = PART(BACKEND_BOUND)},

    [PART_CPI_NOTHING_DISPATCHED] = {CPI("nothing_dispatched", "NOTHING_DISPATCHED")},
    [PART_CPI_FETCH_MISPREDICTS] = {CPI("branch_mispredicts", "BRANCH_MISPREDICTS"),
        .parent = PART(CPI_NOTHING_DISPATCHED)},
    [PART_CPI_DISPATCH_STALL] = {CPI("dispatch_stall", "DISPATCH_STALL")},
    [PART_CPI_DISPATCH_MISPREDICTS] = {CPI("branch_mispredicts", "BRANCH_MISPREDICTS"),
        .parent = PART(CPI_DISPATCH_STALL)},
    [PART_CPI_ISSUE_STALL] = {CPI("issue_stall", "ISSUE_STALL")},
    [PART_CPI_EXECUTION_STALL] = {CPI("execution_stall", "EXECUTION_STALL")},
    [PART_CPI_COMPLETION_STALL] = {CPI("completion_stall", "COMPLETION_STALL")},
    [PART_CPI_LOAD_STORE] = {CPI("load_store", "LOAD_STORE"),
        .parent = PART(CPI_COMPLETION_STALL)},
    [PART_CPI_THREAD_BLOCKED] = {CPI("thread_blocked", "THREAD_BLOCKED")},
    [PART_CPI_ALL_FINISHED] = {CPI("all_finished", "ALL_FINISHED")},
    [PART_CPI_COMPLETING] = {CPI("completing", "COMPLETING")},
    [PART_CPI_OTHER] = {CPI("other", "OTHER")},

    [PART_STALL_ANY] = {STALL("any", "%ANY"), .includes_others = true},
    [PART_STALL_FRONTEND] = {STALL("frontend", "%FRONTEND"), .brief = "FE"},
    [PART_STALL_BACKEND] = {STALL("backend", "%BACKEND"), .brief = "BE"},
    [PART_STALL_ARITHMETIC] = {STALL("arithmetic", "%ARITHMETIC")},
    [PART_STALL_INSTRUCTION_CACHE] = {STALL("instruction_cache", "%INSTRUCTION_CACHE")},
    [PART_STALL_DATA_CACHE] = {STALL("data_cache", "%DATA_CACHE")},
    [PART_STALL_BRANCH_MISPREDICTS] = {STALL("branch_mispredicts", "%BRANCH_MISPREDICTS")},
};
/* clang-format on */

unsigned part_level(const struct part *part)
{
    unsigned level = 0;

    for (; part; part = part->parent)
        level++;
    return level;
}
