#include "analysis/profile_summary.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static double share_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static int by_heat(const void *left, const void *right)
{
    const struct function_entry *a = left, *b = right;

    if (a->self.period != b->self.period)
        return ORDER(b->self.period, a->self.period);
    if (a->inclusive_period != b->inclusive_period)
        return ORDER(b->inclusive_period, a->inclusive_period);
    for (size_t i = 0; i < ARRAY_SIZE(a->self.others); i++)
        if (a->self.others[i].period != b->self.others[i].period)
            return ORDER(b->self.others[i].period, a->self.others[i].period);
    int order = strcmp(a->function->name, b->function->name);

    return order ? order : ORDER(a->function->index, b->function->index);
}

struct function_summary profile_summarize_functions(const struct profile *profile)
{
    size_t count = profile->functions.count;
    struct function_entry *entries = memory_new(count + 1, sizeof(*entries));
    /* The last sample that each function was seen in, so that recursion counts once. */
    const struct profile_sample **seen_in = memory_new(count + 1, sizeof(*seen_in));
    struct function_summary summary = {.entries = entries};

    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = profile->samples.items[i];

        profile_weight_add(&summary.total, &sample->weight);
        profile_weight_add(&entries[sample->stack->location->function->index].self,
                           &sample->weight);
        for (const struct profile_stack *frame = sample->stack; frame; frame = frame->caller) {
            uint32_t index = frame->location->function->index;

            if (seen_in[index] != sample)
                entries[index].inclusive_period += sample->weight.period;
            seen_in[index] = sample;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!seen_in[i])
            continue;
        entries[i].function = profile->functions.items[i];
        entries[i].share = share_of(entries[i].self.period, summary.total.period);
        entries[i].inclusive_share = share_of(entries[i].inclusive_period, summary.total.period);
        entries[summary.count++] = entries[i];
    }
    free(seen_in);
    qsort(entries, summary.count, sizeof(*entries), by_heat);
    return summary;
}

static int by_inclusive_heat(const void *left, const void *right)
{
    const struct function_entry *a = left, *b = right;
    int order = ORDER(b->inclusive_period, a->inclusive_period);

    return order ? order : by_heat(a, b);
}

void profile_sort_by_total(struct function_summary *summary)
{
    qsort(summary->entries, summary->count, sizeof(*summary->entries), by_inclusive_heat);
}

static int by_binary_heat(const void *left, const void *right, void *by_total)
{
    const struct binary_entry *a = left, *b = right;
    int self = ORDER(b->share, a->share), total = ORDER(b->inclusive_share, a->inclusive_share);

    if (total && (!self || *(bool *)by_total))
        return total;
    return self ? self : ORDER(a->binary->index, b->binary->index);
}

struct binary_periods {
    uint64_t inclusive, unnamed;
    const struct profile_sample *seen_in;
};

static void add_to_binaries(struct binary_summary *summary, struct binary_periods *periods,
                            const struct profile_sample *sample)
{
    const struct profile_function *function = sample->stack->location->function;

    profile_weight_add(&summary->total, &sample->weight);
    profile_weight_add(&summary->entries[function->binary->index].self, &sample->weight);
    if (profile_is_unnamed(function))
        periods[function->binary->index].unnamed += sample->weight.period;
    for (const struct profile_stack *frame = sample->stack; frame; frame = frame->caller) {
        struct binary_periods *own = &periods[frame->location->function->binary->index];

        if (own->seen_in != sample)
            own->inclusive += sample->weight.period;
        own->seen_in = sample;
    }
}

struct binary_summary profile_summarize_binaries(const struct profile *profile, bool by_total)
{
    size_t count = profile->binaries.count;
    struct binary_entry *entries = memory_new(count, sizeof(*entries));
    struct binary_periods *periods = memory_new(count, sizeof(*periods));
    struct binary_summary summary = {.entries = entries};

    for (size_t i = 0; i < profile->samples.count; i++)
        add_to_binaries(&summary, periods, profile->samples.items[i]);
    for (size_t i = 0; i < count; i++) {
        if (!periods[i].seen_in)
            continue;
        entries[i].binary = profile->binaries.items[i];
        entries[i].share = share_of(entries[i].self.period, summary.total.period);
        entries[i].inclusive_share = share_of(periods[i].inclusive, summary.total.period);
        entries[i].unnamed_share = share_of(periods[i].unnamed, summary.total.period);
        entries[summary.count++] = entries[i];
    }
    free(periods);
    qsort_r(entries, summary.count, sizeof(*entries), by_binary_heat, &by_total);
    return summary;
}

static int location_order(const struct profile_location *a, const struct profile_location *b)
{
    return a->address != b->address ? ORDER(a->address, b->address) : ORDER(a->index, b->index);
}

static int by_ends(const void *left, const void *right)
{
    const struct branch_entry *a = left, *b = right;

    return a->from != b->from ? location_order(a->from, b->from) : location_order(a->to, b->to);
}

static int by_count(const void *left, const void *right)
{
    const struct branch_entry *a = left, *b = right;
    int order = ORDER(b->outcomes.count, a->outcomes.count);

    return order ? order : by_ends(a, b);
}

static int by_mispredicts(const void *left, const void *right)
{
    const struct branch_entry *a = left, *b = right;
    int order = ORDER(b->outcomes.mispredicts, a->outcomes.mispredicts);

    return order ? order : by_count(a, b);
}

struct branch_summary profile_summarize_branches(const struct profile *profile,
                                                 enum branch_order order)
{
    size_t count = profile->branches.count;
    struct branch_entry *entries = memory_new(count + 1, sizeof(*entries));
    struct branch_summary summary = {.entries = entries};

    for (size_t i = 0; i < count; i++) {
        const struct profile_branch *branch = profile->branches.items[i];

        entries[i] = (struct branch_entry){branch->from, branch->to, branch->outcomes, 0};
        profile_outcomes_add(&summary.total, &branch->outcomes);
    }
    qsort(entries, count, sizeof(*entries), by_ends);
    for (size_t i = 0; i < count; i++) {
        if (summary.count && by_ends(&entries[summary.count - 1], &entries[i]) == 0)
            profile_outcomes_add(&entries[summary.count - 1].outcomes, &entries[i].outcomes);
        else
            entries[summary.count++] = entries[i];
    }
    for (size_t i = 0; i < summary.count; i++)
        entries[i].share = share_of(entries[i].outcomes.count, summary.total.count);
    qsort(entries, summary.count, sizeof(*entries),
          order == BRANCHES_BY_COUNT ? by_count : by_mispredicts);
    return summary;
}
