#include "analysis/advice.h"

#include "base/duration.h"
#include "base/memory.h"
#include "model/row.h"

/* Below these, a row is mostly start-up, cold caches and the switches themselves. */
#define MIN_MEASURED_NS (10 * NS_PER_MS)
#define MIN_SLOTS_OR_CYCLES 1e5
/* A smaller loss is normal for well-tuned code. */
#define MIN_LOSS 0.2
#define MOSTLY_USEFUL 0.5

#define TRY_MEMORY "find the loads with 'bpfpmu record --sample cache-misses'"
#define TRY_BRANCHES "find the branches with 'bpfpmu record -b'"
#define TRY_LAYOUT "try profile-guided optimisation, or huge pages for the code"
#define TRY_PROFILE "find the hot code with 'bpfpmu record'"
#define MISPREDICTS "mispredicts", "are lost to mispredicted branches", TRY_BRANCHES, false

/* A part without an entry is never named as the limit. */
static const struct advice {
    const char *bottleneck, *meaning, *next;
    bool useful;
} advices[PART_COUNT] = {
    [PART_RETIRING] = {"retiring", "do useful work",
                       "only fewer instructions will help, so " TRY_PROFILE, true},
    [PART_LIGHT_OPERATIONS] = {"retiring", "do useful work",
                               "only fewer instructions will help, so " TRY_PROFILE, true},
    [PART_HEAVY_OPERATIONS] =
        {"heavy operations", "go to complex or microcoded instructions",
         "look for divides, gathers and denormal numbers with 'bpfpmu annotate'", true},
    [PART_BAD_SPECULATION] = {"bad speculation", "go to work that is thrown away", TRY_BRANCHES,
                              false},
    [PART_BAD_SPECULATION_OR_SMT] =
        {"speculation or SMT",
         "go to work that is thrown away, or to the core's other hardware thread", TRY_BRANCHES,
         false},
    [PART_BRANCH_MISPREDICTS] = {MISPREDICTS},
    [PART_MACHINE_CLEARS] = {"machine clears", "are lost to pipeline flushes",
                             "look for false sharing and self-modifying code", false},
    [PART_FRONTEND_BOUND] = {"frontend", "wait for instructions to be fetched and decoded",
                             TRY_LAYOUT, false},
    [PART_FETCH_LATENCY] = {"fetch latency", "wait for code to arrive from the caches", TRY_LAYOUT,
                            false},
    [PART_FETCH_BANDWIDTH] = {"fetch bandwidth", "go unfilled while instructions are decoded",
                              "try smaller hot loops with fewer taken branches", false},
    [PART_BACKEND_BOUND] = {"backend", "wait for data or for execution units",
                            "tell which with --td-level 2, or " TRY_MEMORY, false},
    [PART_MEMORY_BOUND] = {"memory", "wait for memory", TRY_MEMORY, false},
    [PART_RESOURCE_BOUND] = {"resources",
                             "wait for room in a queue, behind loads or slow instructions",
                             "see which with 'bpfpmu record' and 'bpfpmu annotate'", false},
    [PART_CORE_BOUND] = {"core", "wait for execution units",
                         "look for divides and long dependency chains with 'bpfpmu annotate'",
                         false},
    [PART_SMT_CONTENTION] = {"SMT sibling", "go to the core's other hardware thread",
                             "give the task a core of its own", false},

    [PART_STALL_FRONTEND] = {"frontend stalls", "stall in the frontend", TRY_LAYOUT, false},
    [PART_STALL_BACKEND] = {"backend stalls", "stall in the backend", TRY_MEMORY, false},
    [PART_STALL_INSTRUCTION_CACHE] = {"code misses", "wait for the instruction cache", TRY_LAYOUT,
                                      false},
    [PART_STALL_DATA_CACHE] = {"memory", "wait for the data cache", TRY_MEMORY, false},
    [PART_STALL_ARITHMETIC] = {"core", "wait for arithmetic", TRY_PROFILE, false},
    [PART_STALL_BRANCH_MISPREDICTS] = {MISPREDICTS},

    [PART_CPI_NOTHING_DISPATCHED] = {"frontend", "have no instruction to dispatch", TRY_LAYOUT,
                                     false},
    [PART_CPI_DISPATCH_STALL] = {"dispatch stalls", "stall before dispatch",
                                 "check for mispredicts with --td-level 2, or " TRY_LAYOUT, false},
    [PART_CPI_ISSUE_STALL] = {"issue stalls", "wait for an instruction to issue",
                              "look for long dependency chains with 'bpfpmu annotate'", false},
    [PART_CPI_EXECUTION_STALL] = {"execution stalls", "wait for data or for execution units",
                                  TRY_MEMORY, false},
    [PART_CPI_COMPLETION_STALL] = {"completion", "wait for an instruction to complete", TRY_PROFILE,
                                   false},
    [PART_CPI_LOAD_STORE] = {"memory", "wait for loads and stores", TRY_MEMORY, false},
    [PART_CPI_THREAD_BLOCKED] = {"SMT sibling", "go to the core's other hardware threads",
                                 "give the task a core of its own", false},
    [PART_CPI_COMPLETING] = {"completing", "complete instructions",
                             "only fewer instructions will help, so " TRY_PROFILE, true},
    [PART_CPI_FETCH_MISPREDICTS] = {MISPREDICTS},
    [PART_CPI_DISPATCH_MISPREDICTS] = {MISPREDICTS},
};

struct finding {
    const struct advice *advice;
    const struct part *part;
    double share;
};

static bool is_enough(const struct topdown *topdown, const struct advice_evidence *evidence)
{
    return topdown->part_count && !topdown->invalid && !(evidence->flags & FLAGS_UNTRUSTED) &&
           (double)evidence->cpu_ns * evidence->coverage >= MIN_MEASURED_NS &&
           (topdown->slots >= MIN_SLOTS_OR_CYCLES || topdown->cycles >= MIN_SLOTS_OR_CYCLES);
}

/* Among the children of `parent`, or at level 1 if that is NULL. */
static struct finding find_largest(const struct topdown *topdown, const struct part *parent,
                                   bool useful)
{
    double whole = topdown->family == TOPDOWN_CPI_STACK ? topdown_sum(topdown) : 1;
    struct finding largest = {0};

    for (size_t i = 0; i < topdown->part_count; i++) {
        const struct part *part = topdown->parts[i].part;
        struct finding found = {&advices[part - part_tree], part, topdown->parts[i].value / whole};

        if (found.advice->bottleneck && found.advice->useful == useful &&
            found.share > largest.share && part->parent == parent)
            largest = found;
    }
    return largest;
}

static struct finding find_limit(const struct topdown *topdown,
                                 const struct advice_evidence *evidence)
{
    if (!is_enough(topdown, evidence))
        return (struct finding){0};

    struct finding limit = find_largest(topdown, NULL, false);
    if (limit.share < MIN_LOSS) {
        limit = find_largest(topdown, NULL, true);
        if (limit.share < MOSTLY_USEFUL)
            return (struct finding){0};
    }
    for (;;) {
        struct finding child = find_largest(topdown, limit.part, limit.advice->useful);

        if (child.share < limit.share / 2)
            return limit;
        limit = child;
    }
}

const char *advice_bottleneck(const struct topdown *topdown, const struct advice_evidence *evidence)
{
    struct finding limit = find_limit(topdown, evidence);

    return limit.advice ? limit.advice->bottleneck : NULL;
}

char *advice_line(const struct topdown *topdown, const struct advice_evidence *evidence)
{
    struct finding limit = find_limit(topdown, evidence);
    bool exact = evidence->coverage >= 1 && !(evidence->flags & (FLAG_ESTIMATED | FLAG_SCALED));

    if (!limit.advice)
        return NULL;
    return memory_printf("%s%.0f%% of %s %s; %s", exact ? "" : "about ", 100 * limit.share,
                         limit.part->family == TOPDOWN_SLOTS ? "slots" : "cycles",
                         limit.advice->meaning, limit.advice->next);
}
