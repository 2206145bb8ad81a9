/* One binary's branches and ranges, as input for BOLT and for llvm-profgen. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "symbol/process/recorded_binary.h"
#include "view/export/writers.h"

#define PROFGEN_PAGE_SIZE 4096

/* In the linker's addresses. An end in another file is 0. */
struct edge {
    uint64_t from, to, count, mispredicts;
};

struct edges {
    struct edge *items;
    size_t count;
};

struct feedback {
    const struct profile_binary *recorded;
    struct binary *binary;
    struct edges branches, ranges;
};

static const struct profile_binary *busiest_file(const struct profile *profile)
{
    uint64_t *counts = memory_new(profile->binaries.count, sizeof(*counts));
    const struct profile_binary *busiest = NULL;
    size_t files = 0;

    for (size_t i = 0; i < profile->branches.count; i++) {
        const struct profile_branch *branch = profile->branches.items[i];

        counts[branch->from->function->binary->index] += branch->outcomes.count;
    }
    for (size_t i = 0; i < profile->binaries.count; i++) {
        if (!counts[i] || profile->binaries.items[i]->type != BINARY_FILE)
            continue;
        files++;
        if (!busiest || counts[i] > counts[busiest->index])
            busiest = profile->binaries.items[i];
    }
    free(counts);
    if (files > 1)
        failure_warn("%zu files have branch records; this is for the busiest, %s, and --binary "
                     "names another",
                     files, busiest->path);
    return busiest;
}

static uint64_t address_of(const struct feedback *feedback, const struct profile_location *location)
{
    uint64_t address = 0;

    if (location->function->binary == feedback->recorded)
        binary_address_of(feedback->binary, location->offset, &address);
    return address;
}

static int by_ends(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    return ORDER(a->from, b->from) ?: ORDER(a->to, b->to);
}

static void sum_over_threads(struct edges *edges)
{
    size_t kept = 0;

    qsort(edges->items, edges->count, sizeof(struct edge), by_ends);
    for (size_t i = 0; i < edges->count; i++) {
        if (kept && !by_ends(&edges->items[kept - 1], &edges->items[i])) {
            edges->items[kept - 1].count += edges->items[i].count;
            edges->items[kept - 1].mispredicts += edges->items[i].mispredicts;
        } else {
            edges->items[kept++] = edges->items[i];
        }
    }
    edges->count = kept;
}

static void gather(struct feedback *feedback, const struct profile *profile, bool with_outside)
{
    struct edges *branches = &feedback->branches, *ranges = &feedback->ranges;

    branches->items = memory_new(profile->branches.count, sizeof(struct edge));
    ranges->items = memory_new(profile->ranges.count, sizeof(struct edge));
    for (size_t i = 0; i < profile->branches.count; i++) {
        const struct profile_branch *branch = profile->branches.items[i];
        struct edge edge = {address_of(feedback, branch->from), address_of(feedback, branch->to),
                            branch->outcomes.count, branch->outcomes.mispredicts};

        if (with_outside ? edge.from || edge.to : edge.from && edge.to)
            branches->items[branches->count++] = edge;
    }
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct profile_range *range = profile->ranges.items[i];
        struct edge edge = {address_of(feedback, range->start), address_of(feedback, range->end),
                            range->count, 0};

        if (edge.from && edge.to)
            ranges->items[ranges->count++] = edge;
    }
    sum_over_threads(branches);
    sum_over_threads(ranges);
}

void feedback_free(struct feedback *feedback)
{
    if (!feedback)
        return;
    binary_close(feedback->binary);
    free(feedback->branches.items);
    free(feedback->ranges.items);
    free(feedback);
}

static int open_binary(struct feedback *feedback, const struct export_job *job,
                       struct failure *failure)
{
    if (job->options->binary)
        return recorded_binary_identify(&feedback->binary, &feedback->recorded, job->profile,
                                        job->options->binary, failure);
    feedback->recorded = busiest_file(job->profile);
    if (!feedback->recorded)
        return fail(failure, ENODATA, "no branch record lies in a program or library");
    return recorded_binary_open(&feedback->binary, feedback->recorded, 0, failure);
}

int feedback_load(struct export_job *job, struct failure *failure)
{
    struct feedback *feedback = job->feedback = memory_new(1, sizeof(*feedback));
    int error = open_binary(feedback, job, failure);

    if (error)
        return error;
    /* BOLT counts a function's entries from outside too. */
    gather(feedback, job->profile, job->options->format->export == bolt_write);
    if (feedback->branches.count)
        return 0;
    return fail(failure, ENODATA, "no branch record lies in %s", feedback->recorded->path);
}

int bolt_write(const struct export_job *job, struct failure *failure)
{
    const struct feedback *feedback = job->feedback;

    (void)failure;
    for (size_t i = 0; i < feedback->branches.count; i++) {
        const struct edge *edge = &feedback->branches.items[i];

        fprintf(job->out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n", edge->from,
                edge->to, edge->count, edge->mispredicts);
    }
    for (size_t i = 0; i < feedback->ranges.count; i++) {
        const struct edge *edge = &feedback->ranges.items[i];

        fprintf(job->out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", edge->from, edge->to,
                edge->count);
    }
    return 0;
}

/* llvm-profgen counts from the page where the first executable segment starts. */
static uint64_t profgen_base(const struct binary *binary)
{
    size_t count;
    const struct segment *segments = binary_segments(binary, &count);

    for (size_t i = 0; i < count; i++)
        if (segments[i].executable)
            return segments[i].address - segments[i].address % PROFGEN_PAGE_SIZE;
    return 0;
}

static void write_section(FILE *out, const struct edges *edges, const char *joint, uint64_t base)
{
    fprintf(out, "%zu\n", edges->count);
    for (size_t i = 0; i < edges->count; i++)
        fprintf(out, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", edges->items[i].from - base, joint,
                edges->items[i].to - base, edges->items[i].count);
}

int profgen_write(const struct export_job *job, struct failure *failure)
{
    const struct feedback *feedback = job->feedback;

    (void)failure;
    write_section(job->out, &feedback->ranges, "-", profgen_base(feedback->binary));
    write_section(job->out, &feedback->branches, "->", profgen_base(feedback->binary));
    return 0;
}
