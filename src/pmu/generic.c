#include "pmu/generic.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

static const struct generic_event events[] = {
    {{"cycles", "cpu-cycles"}, HARDWARE(CPU_CYCLES), "Cycles while the core isn't halted"},
    {{"instructions"}, HARDWARE(INSTRUCTIONS), "Instructions retired"},
    {{"branches", "branch-instructions"}, HARDWARE(BRANCH_INSTRUCTIONS), "Branches retired"},
    {{"branch-misses"}, HARDWARE(BRANCH_MISSES), "Mispredicted branches"},
    {{"cache-references"},
     HARDWARE(CACHE_REFERENCES),
     "Accesses to a cache that the CPU chooses, often the last level"},
    {{"cache-misses"}, HARDWARE(CACHE_MISSES), "Misses of that same cache"},
    {{"bus-cycles"}, HARDWARE(BUS_CYCLES), "Cycles of the bus's clock"},
    {{"ref-cycles"}, HARDWARE(REF_CPU_CYCLES), "Unhalted cycles of a clock whose rate is fixed"},
    {{"stalled-cycles-frontend", "idle-cycles-frontend"},
     HARDWARE(STALLED_CYCLES_FRONTEND),
     "Cycles in which the frontend delivers nothing"},
    {{"stalled-cycles-backend", "idle-cycles-backend"},
     HARDWARE(STALLED_CYCLES_BACKEND),
     "Cycles in which the backend takes nothing"},
    /* Read at each switch, the CPU's clock is the task's. */
    {{"cpu-clock", "task-clock"}, SOFTWARE(CPU_CLOCK), "Nanoseconds on a CPU"},
    {{"page-faults", "faults"}, SOFTWARE(PAGE_FAULTS), "Page faults"},
    {{"minor-faults"}, SOFTWARE(PAGE_FAULTS_MIN), "Page faults that needed no I/O"},
    {{"major-faults"}, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for I/O"},
    {{"context-switches", "cs"}, SOFTWARE(CONTEXT_SWITCHES), "Context switches"},
    {{"cpu-migrations", "migrations"}, SOFTWARE(CPU_MIGRATIONS), "Moves to another CPU"},
    {{"alignment-faults"},
     SOFTWARE(ALIGNMENT_FAULTS),
     "Unaligned accesses that the kernel completed"},
    {{"emulation-faults"}, SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated"},
};

/* In the order of the kernel's numbers. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
static const char *const accesses[] = {"loads",        "load-misses", "stores",
                                       "store-misses", "prefetches",  "prefetch-misses"};

bool generic_event_at(struct generic_event *event, size_t index)
{
    if (index < ARRAY_SIZE(events)) {
        *event = events[index];
        return true;
    }
    index -= ARRAY_SIZE(events);

    size_t cache = index / ARRAY_SIZE(accesses), access = index % ARRAY_SIZE(accesses);
    if (cache >= ARRAY_SIZE(caches))
        return false;
    *event = (struct generic_event){
        .type = PERF_TYPE_HW_CACHE,
        .config = cache | access / 2 << 8 | access % 2 << 16,
        .description = "The kernel's choice of this CPU's cache events, if it has one",
    };
    snprintf(event->names[0], sizeof(event->names[0]), "%s-%s", caches[cache], accesses[access]);
    return true;
}

const char *generic_event_find(struct generic_event *event, const char *name)
{
    for (size_t i = 0; *name && generic_event_at(event, i); i++)
        for (size_t n = 0; n < GENERIC_MAX_NAMES; n++)
            if (!strcasecmp(event->names[n], name))
                return event->names[n];
    return NULL;
}
