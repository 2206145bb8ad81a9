#include "collect/regions/regions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "collect/count/counting.h"
#include "collect/regions/named_file.h"
#include "collect/regions/region_rows.h"

struct region_watch {
    struct region_programs programs;
    struct probe_costs costs;
    uint64_t lost_calls; /* as of the last interval */
};

struct regions {
    const struct counting *counting;
    struct region_watch watches[LAYOUT_MAX_REGIONS];
    size_t count;
};

/* A region's probes. Those of a function are all in the first file. */
struct region_plan {
    struct named_file files[2];
    struct probe_list probes[2];
    bool is_between;
};

static struct probed_file probed(const struct named_file *file)
{
    return (struct probed_file){file->binary, file->path};
}

static bool is_same_file(const struct named_file *a, const struct named_file *b)
{
    struct stat first, second;

    return !fstat(binary_fd(a->binary), &first) && !fstat(binary_fd(b->binary), &second) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static int find_probes(struct region_plan *plan, const struct region_request *request,
                       const struct live_options *options, const char *cgroup,
                       struct failure *failure)
{
    struct named_file *start = &plan->files[0], *end = &plan->files[1];
    int error = named_file_open(start, request->start, NULL, options, cgroup, failure);

    plan->is_between = request->end;
    if (error)
        return error;
    if (!plan->is_between)
        return probe_add_function(plan->probes, probed(start), start->name, PROBE_START, failure)
                   ?: probe_add_exits(plan->probes, probed(start), start->name, failure);
    if ((error = named_file_open(end, request->end, start->path, options, cgroup, failure)) ||
        (error =
             probe_add_point(&plan->probes[0], probed(start), start->name, PROBE_START, failure)) ||
        (error = probe_add_point(&plan->probes[1], probed(end), end->name, PROBE_END, failure)))
        return error;
    if (is_same_file(start, end) &&
        plan->probes[0].items->address == plan->probes[1].items->address)
        return fail_usage(failure,
                          "--between needs two places, and %s and %s are one; for a function's "
                          "inside, use --function",
                          start->name, end->name);
    return 0;
}

static int set_probe(struct region_programs *programs, const struct named_file *file,
                     const struct probe *probe)
{
    char *path = memory_printf("/proc/self/fd/%d", binary_fd(file->binary));
    struct probe_place place = {path, .pid = -1};
    int error = -EFAULT;

    if (binary_offset_of(file->binary, probe->address, &place.offset) &&
        (!probe->semaphore ||
         binary_offset_of(file->binary, probe->semaphore, &place.semaphore_offset)))
        error = region_programs_attach(programs, probe->role, &place);
    free(path);
    return error;
}

/* The kernel checks an instruction only where its file is mapped, and would otherwise leave out
 * the probe in silence when the program starts. The first probe is set last, as it may be a start.
 */
static int set_probes(struct region_programs *programs, const struct named_file *file,
                      const struct probe_list *probes, struct failure *failure)
{
    struct stat status = {0};
    void *mapped =
        fstat(binary_fd(file->binary), &status)
            ? MAP_FAILED
            : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, binary_fd(file->binary), 0);
    int error = 0;

    for (size_t i = probes->count; !error && i--;) {
        const struct probe *probe = &probes->items[i];

        error = set_probe(programs, file, probe);
        if (probe->role == PROBE_LANDING && !error)
            region_programs_add_landing(programs, probe->address - probes->items[0].address);
        if (probe->role == PROBE_LANDING)
            error = 0;
        if (error)
            failure_format(failure, false,
                           "the kernel can't probe the instruction at 0x%" PRIx64 " of %s, for %s: "
                           "%s; probe a caller",
                           probe->address, file->path, file->name, strerror(-error));
    }
    if (mapped != MAP_FAILED)
        munmap(mapped, status.st_size);
    return error;
}

static void describe(struct layout *layout, const struct region_plan *plan)
{
    const struct named_file *start = &plan->files[0];
    char *name = plan->is_between ? memory_printf("%s,%s", start->name, plan->files[1].name)
                                  : memory_strdup(start->name);

    layout_add_region(layout, name, start->path);
    for (size_t i = 0; i < ARRAY_SIZE(plan->probes); i++) {
        if (plan->probes[i].has_other_case)
            layout_add_note(layout,
                            "%s is taken to mean the function of that name in another letter case.",
                            plan->files[i].name);
        if (plan->probes[i].has_copies)
            layout_add_note(layout,
                            "%s is also inlined or cloned in some of its callers, and those calls "
                            "aren't counted.",
                            plan->files[i].name);
    }
    if (plan->probes->loops_to_start)
        layout_add_note(layout,
                        "%s jumps back to its first instruction, so the probe there slows every "
                        "turn of that loop. Its caller can be measured better.",
                        name);
    if (probe_list_count(plan->probes, PROBE_LEAVE))
        layout_add_note(layout,
                        "%s can end by jumping to another file. A call through a pointer or from "
                        "another file is then counted up to that jump, and marked partial.",
                        name);
    free(name);
}

static int watch_region(struct regions *regions, const struct region_plan *plan,
                        const struct live_options *options, struct failure *failure)
{
    struct region_watch *watch = &regions->watches[regions->count++];
    struct region_programs *programs = &watch->programs;
    bool is_emulated = probe_is_emulated(plan->files[0].binary, plan->probes[0].items->address);
    int error =
        region_programs_open(programs, regions->counting, options, plan->probes,
                             regions->count > 1 ? &regions->watches[0].programs : NULL, failure);

    if (error ||
        (error = probe_costs_measure(&watch->costs, programs, counting_plan(regions->counting),
                                     is_emulated, failure)))
        return error;
    programs->control->is_between = plan->is_between;
    programs->control->loops_to_start = plan->probes[0].loops_to_start;
    return 0;
}

/* No probe is set until every name is known to be good, and every cost has been measured. */
static int watch_all(struct regions *regions, struct region_plan *plans,
                     const struct live_options *options, const char *cgroup,
                     struct failure *failure)
{
    int error = 0;

    for (size_t i = 0; !error && i < options->region_count; i++)
        error = find_probes(&plans[i], &options->regions[i], options, cgroup, failure);
    for (size_t i = 0; !error && i < options->region_count; i++)
        error = watch_region(regions, &plans[i], options, failure);
    for (size_t i = 0; !error && i < options->region_count; i++)
        for (size_t side = 1 + plans[i].is_between; !error && side--;)
            error = set_probes(&regions->watches[i].programs, &plans[i].files[side],
                               &plans[i].probes[side], failure);
    return error;
}

int regions_open(struct regions **out, const struct counting *counting,
                 const struct live_options *options, const char *cgroup, struct layout *layout,
                 struct failure *failure)
{
    if (options->target.some_cpus || options->keys & KEY_CPU)
        return fail_usage(failure, "a call can move between CPUs, so --function and --between "
                                   "can't go with -C or --by cpu");

    struct regions *regions = memory_new(1, sizeof(*regions));
    struct region_plan plans[LAYOUT_MAX_REGIONS] = {0};

    regions->counting = counting;
    int error = watch_all(regions, plans, options, cgroup, failure);

    for (struct region_plan *plan = plans; plan < plans + options->region_count; plan++) {
        if (!error)
            describe(layout, plan);
        for (size_t i = 0; i < ARRAY_SIZE(plan->files); i++) {
            named_file_release(&plan->files[i]);
            free(plan->probes[i].items);
        }
    }
    if (error)
        regions_close(regions);
    else
        *out = regions;
    return error;
}

void regions_close(struct regions *regions)
{
    while (regions && regions->count)
        region_programs_close(&regions->watches[--regions->count].programs);
    free(regions);
}

void regions_end_interval(struct regions *regions)
{
    for (size_t i = 0; i < regions->count; i++)
        region_programs_switch(&regions->watches[i].programs);
}

int regions_collect(struct regions *regions, struct snapshot *snapshot, struct failure *failure)
{
    for (size_t i = 0; i < regions->count; i++) {
        struct region_watch *watch = &regions->watches[i];
        struct snapshot *region = snapshot->regions[i] =
            snapshot_new(snapshot->layout->regions[i].layout);
        int error =
            region_rows_fill(region, snapshot, &watch->programs, &watch->costs, regions->counting);

        if (error)
            return fail(failure, -error, "can't read the calls of %s: %s",
                        region->layout->region->name, strerror(-error));
        region->lost.tasks = watch->programs.control->lost_calls - watch->lost_calls;
        watch->lost_calls += region->lost.tasks;
        if (region->lost.tasks)
            region->total->flags |= FLAG_PARTIAL;
    }
    return 0;
}
