#include "analysis/advice.h"

#include <string.h>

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

static const struct advice {
    const char *part, *bottleneck, *meaning, *next;
    bool useful;
} advices[] = {
    {"retiring", "retiring", "do useful work", "only fewer instructions will help, so " TRY_PROFILE,
     true},
    {"light_operations", "retiring", "do useful work",
     "only fewer instructions will help, so " TRY_PROFILE, true},
    {"heavy_operations", "heavy operations", "go to complex or microcoded instructions",
     "look for divides, gathers and denormal numbers with 'bpfpmu annotate'", true},
    {"bad_speculation", "bad speculation", "go to work that is thrown away", TRY_BRANCHES, false},
    {"bad_speculation_or_smt", "speculation or SMT",
     "go to work that is thrown away, or to the core's other hardware thread", TRY_BRANCHES, false},
    {"branch_mispredicts", "mispredicts", "are lost to mispredicted branches", TRY_BRANCHES, false},
    {"machine_clears", "machine clears", "are lost to pipeline flushes",
     "look for false sharing and self-modifying code", false},
    {"frontend_bound", "frontend", "wait for instructions to be fetched and decoded", TRY_LAYOUT,
     false},
    {"fetch_latency", "fetch latency", "wait for code to arrive from the caches", TRY_LAYOUT,
     false},
    {"fetch_bandwidth", "fetch bandwidth", "go unfilled while instructions are decoded",
     "try smaller hot loops with fewer taken branches", false},
    {"backend_bound", "backend", "wait for data or for execution units",
     "tell which with --td-level 2, or " TRY_MEMORY, false},
    {"memory_bound", "memory", "wait for memory", TRY_MEMORY, false},
    {"resource_bound", "resources", "wait for room in a queue, behind loads or slow instructions",
     "see which with 'bpfpmu record' and 'bpfpmu annotate'", false},
    {"core_bound", "core", "wait for execution units",
     "look for divides and long dependency chains with 'bpfpmu annotate'", false},
    {"smt_contention", "SMT sibling", "go to the core's other hardware thread",
     "give the task a core of its own", false},

    {"frontend", "frontend stalls", "stall in the frontend", TRY_LAYOUT, false},
    {"backend", "backend stalls", "stall in the backend", TRY_MEMORY, false},
    {"instruction_cache", "code misses", "wait for the instruction cache", TRY_LAYOUT, false},
    {"data_cache", "memory", "wait for the data cache", TRY_MEMORY, false},
    {"arithmetic", "core", "wait for arithmetic", TRY_PROFILE, false},

    {"nothing_dispatched", "frontend", "have no instruction to dispatch", TRY_LAYOUT, false},
    {"dispatch_stall", "dispatch stalls", "stall before dispatch",
     "check for mispredicts with --td-level 2, or " TRY_LAYOUT, false},
    {"issue_stall", "issue stalls", "wait for an instruction to issue",
     "look for long dependency chains with 'bpfpmu annotate'", false},
    {"execution_stall", "execution stalls", "wait for data or for execution units", TRY_MEMORY,
     false},
    {"completion_stall", "completion", "wait for an instruction to complete", TRY_PROFILE, false},
    {"load_store", "memory", "wait for loads and stores", TRY_MEMORY, false},
    {"thread_blocked", "SMT sibling", "go to the core's other hardware threads",
     "give the task a core of its own", false},
    {"completing", "completing", "complete instructions",
     "only fewer instructions will help, so " TRY_PROFILE, true},
};

struct finding {
    const struct advice *advice;
    const struct topdown_part *part;
    double share;
};

static bool is_enough(const struct topdown *topdown, const struct advice_evidence *evidence)
{
    return topdown->part_count && !topdown->invalid && !(evidence->flags & FLAGS_UNTRUSTED) &&
           (double)evidence->cpu_ns * evidence->coverage >= MIN_MEASURED_NS &&
           (topdown->slots >= MIN_SLOTS_OR_CYCLES || topdown->cycles >= MIN_SLOTS_OR_CYCLES);
}

static const struct advice *advice_for(const struct topdown_part *part)
{
    for (size_t i = 0; i < ARRAY_SIZE(advices); i++)
        if (!strcmp(advices[i].part, part->name))
            return &advices[i];
    return NULL;
}

static double share_of(const struct topdown *topdown, const struct topdown_part *part)
{
    double whole = 0;

    if (part->family != TOPDOWN_CPI_STACK)
        return part->value;
    for (size_t i = 0; i < topdown->part_count; i++)
        if (!topdown->parts[i].parent)
            whole += topdown->parts[i].value;
    return part->value / whole;
}

/* Among the children of `parent`, or at level 1 if that is NULL. */
static struct finding find_largest(const struct topdown *topdown, const char *parent, bool useful)
{
    struct finding largest = {0};

    for (size_t i = 0; i < topdown->part_count; i++) {
        const struct topdown_part *part = &topdown->parts[i];
        struct finding found = {advice_for(part), part, share_of(topdown, part)};

        if (found.advice && found.advice->useful == useful && found.share > largest.share &&
            !strcmp(part->parent ? part->parent : "", parent ? parent : ""))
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
    struct finding child = find_largest(topdown, limit.part->name, limit.advice->useful);
    return child.share >= limit.share / 2 ? child : limit;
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
