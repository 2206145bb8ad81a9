#include "collect/regions/probe_cost.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "arch/stepped.h"
#include "base/memory.h"
#include "base/spread.h"
#include "symbol/process/procfs.h"

/* The median round leaves out those that an interrupt fell in. */
#define ROUNDS 7
#define CALLS_PER_ROUND 8

/* A function that only runs `instruction`, at the address `name`_place. */
#define PROBED(name, instruction)                                                  \
    extern const char name##_place[] __attribute__((visibility("hidden")));        \
    static __attribute__((noinline)) void name(void)                               \
    {                                                                              \
        __asm__ volatile(".globl " #name "_place\n.hidden " #name "_place\n" #name \
                         "_place: " instruction);                                  \
    }

PROBED(probe_cost_emulated_start, "nop")
PROBED(probe_cost_stepped_start, STEPPED_INSTRUCTION)
PROBED(probe_cost_end, STEPPED_INSTRUCTION)

struct trial {
    struct region_programs *programs;
    void (*start)(void);
    size_t kind, round;
    double means[MAX_CHANNELS][ROUNDS];
};

// NOLINTNEXTLINE(misc-no-recursion): the inner call must be deeper in the stack
static __attribute__((noinline)) void make_call(void (*start)(void), bool has_inner_call)
{
    start();
    if (has_inner_call)
        make_call(start, false);
    probe_cost_end();
    __asm__ volatile(""); /* so that the last call is no jump */
}

static void take_sums(const void *key, void *value, void *context)
{
    const struct call_sums *sums = value;
    struct trial *trial = context;
    const struct kind_setup *kind = &trial->programs->setup.kinds[trial->kind];

    (void)key;
    for (size_t channel = 0; sums->calls && channel < kind->channel_count; channel++)
        trial->means[channel][trial->round] =
            (double)sums->blocks[kind->block + channel] / (double)sums->calls;
}

static void ignore(const void *key, void *value, void *context)
{
    (void)key, (void)value, (void)context;
}

static void run_rounds(struct trial *trial, bool has_inner_call, double *medians)
{
    memset(trial->means, 0, sizeof(trial->means));
    for (trial->round = 0; trial->round < ROUNDS; trial->round++) {
        for (int call = 0; call < CALLS_PER_ROUND; call++)
            make_call(trial->start, has_inner_call);
        region_programs_switch(trial->programs);
        region_programs_empty(trial->programs, take_sums, ignore, trial);
    }
    for (size_t channel = 0; channel < MAX_CHANNELS; channel++)
        medians[channel] = spread_of(trial->means[channel], ROUNDS).median;
}

static bool rotates(const struct kind_setup *kind)
{
    for (size_t g = 0; g < kind->group_count; g++)
        if (kind->groups[g].mode != GROUP_PINNED)
            return true;
    return false;
}

static void measure_kind(struct probe_costs *costs, struct trial *trial)
{
    const struct kind_setup *kind = &trial->programs->setup.kinds[trial->kind];
    volatile struct region_control *control = trial->programs->control;
    double *own = costs->own[trial->kind], *inner = costs->inner[trial->kind];

    costs->is_time_only[trial->kind] = rotates(kind);
    run_rounds(trial, false, own);
    run_rounds(trial, true, inner);
    for (size_t channel = 0; channel < MAX_CHANNELS; channel++) {
        inner[channel] = fmax(inner[channel] - own[channel], 0) / 2;
        /* Taking it off only some of a formula's counts would be worse than off none. */
        if (channel != CHANNEL_ENABLED && costs->is_time_only[trial->kind])
            own[channel] = inner[channel] = 0;
    }
    control->ns[trial->kind] = (struct probe_cost){own[CHANNEL_ENABLED], inner[CHANNEL_ENABLED]};
    if (kind->cycles)
        control->cycles[trial->kind] = (struct probe_cost){own[kind->cycles], inner[kind->cycles]};
}

static bool move_to(const struct cpuset *cpus, const cpu_set_t *allowed)
{
    cpu_set_t chosen;

    CPU_ZERO(&chosen);
    cpuset_for_each(cpu, cpus)
        if (cpu < CPU_SETSIZE && CPU_ISSET(cpu, allowed))
            CPU_SET(cpu, &chosen);
    return !sched_setaffinity(0, sizeof(chosen), &chosen);
}

static void measure_kinds(struct probe_costs *costs, struct trial *trial, const struct plan *plan)
{
    cpu_set_t allowed;
    bool must_move = plan->kind_count > 1 && !sched_getaffinity(0, sizeof(allowed), &allowed);

    for (trial->kind = 0; trial->kind < plan->kind_count; trial->kind++)
        if (!must_move || move_to(&plan->kinds[trial->kind].cpus, &allowed))
            measure_kind(costs, trial);
    if (must_move)
        sched_setaffinity(0, sizeof(allowed), &allowed);
}

static int probe_self(struct region_programs *programs, enum probe_role role, const char *code)
{
    struct mapping_listing listing = procfs_list_mappings("/proc", getpid());
    struct probe_place place = {"/proc/self/exe", .pid = 0};
    uint64_t address = (uintptr_t)code;

    for (const struct listed_mapping *item = listing.items;
         item && item < listing.items + listing.count; item++)
        if (address >= item->mapping.start && address < item->mapping.end)
            place.offset = address - item->mapping.start + item->mapping.offset;
    mapping_listing_release(&listing);
    return place.offset ? region_programs_attach(programs, role, &place) : -ENOENT;
}

int probe_costs_measure(struct probe_costs *costs, struct region_programs *programs,
                        const struct plan *plan, bool start_is_emulated, struct failure *failure)
{
    struct trial trial = {programs, .start = start_is_emulated ? probe_cost_emulated_start
                                                               : probe_cost_stepped_start};
    int error = probe_self(programs, PROBE_START,
                           start_is_emulated ? probe_cost_emulated_start_place
                                             : probe_cost_stepped_start_place)
                    ?: probe_self(programs, PROBE_END, probe_cost_end_place);

    if (error)
        return fail(failure, -error, "can't set a probe: %s; %s", strerror(-error),
                    error == -EACCES || error == -EPERM ? "that takes root or CAP_SYS_ADMIN"
                                                        : "the kernel needs CONFIG_UPROBE_EVENTS");
    programs->control->measuring_pid = getpid();
    programs->control->is_between = true;
    measure_kinds(costs, &trial, plan);
    /* They would add to the cost that the next region measures. */
    region_programs_detach_last(programs);
    region_programs_detach_last(programs);
    programs->control->measuring_pid = 0;
    return 0;
}
