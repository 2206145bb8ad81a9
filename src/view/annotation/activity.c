#include "view/annotation/activity.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "symbol/demangle.h"

#define MAX_DESTINATIONS_SHOWN 4

struct instruction_counts {
    const struct disassembly *code;
    const struct function_lookup *lookup;
    struct activity *activities;
};

static struct activity *activity_at(const struct instruction_counts *counts,
                                    const struct profile_location *location)
{
    uint64_t address;

    if (!function_lookup_address_of(counts->lookup, location, &address))
        return NULL;
    size_t count = disassembly_count_up_to(counts->code, address);
    return count ? &counts->activities[count - 1] : NULL;
}

static void add_branch(struct activity *activity, const struct profile_branch *branch)
{
    struct destination *known = activity->destinations;

    profile_outcomes_add(&activity->taken, &branch->outcomes);
    while (known && known->location != branch->to)
        known = known->next;
    if (!known) {
        known = memory_new(1, sizeof(*known));
        *known = (struct destination){activity->destinations, branch->to, 0};
        activity->destinations = known;
    }
    known->count += branch->outcomes.count;
}

static void add_range(const struct instruction_counts *counts, const struct profile_range *range)
{
    struct activity *first = activity_at(counts, range->start);
    struct activity *last = activity_at(counts, range->end);

    if (!first || !last || first > last)
        return;
    last->exits += range->count;
    for (; first <= last; first++)
        first->runs += range->count;
}

struct activity *activities_new(const struct disassembly *code,
                                const struct function_lookup *lookup)
{
    const struct profile *profile = lookup->profile;
    struct instruction_counts counts = {code, lookup,
                                        memory_new(code->count, sizeof(struct activity))};
    struct activity *activity;

    for (size_t i = 0; i < profile->samples.count; i++)
        if ((activity = activity_at(&counts, profile->samples.items[i]->stack->location)))
            profile_weight_add(&activity->weight, &profile->samples.items[i]->weight);
    for (size_t i = 0; i < profile->branches.count; i++)
        if ((activity = activity_at(&counts, profile->branches.items[i]->from)))
            add_branch(activity, profile->branches.items[i]);
    for (size_t i = 0; i < profile->ranges.count; i++)
        add_range(&counts, profile->ranges.items[i]);
    return counts.activities;
}

void activities_free(struct activity *activities, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (struct destination *known = activities[i].destinations, *next; known; known = next) {
            next = known->next;
            free(known);
        }
    }
    free(activities);
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static bool comes_before(const struct destination *a, const struct destination *b)
{
    return a->count != b->count ? a->count > b->count : a->location->index < b->location->index;
}

static const struct destination *next_commonest(const struct activity *activity,
                                                const struct destination *previous)
{
    const struct destination *best = NULL;

    for (const struct destination *known = activity->destinations; known; known = known->next)
        if ((!previous || comes_before(previous, known)) && (!best || comes_before(known, best)))
            best = known;
    return best;
}

static void describe_destinations(char **text, const struct activity *activity, bool is_call)
{
    const struct destination *next = next_commonest(activity, NULL);

    for (int i = 0; next && i < MAX_DESTINATIONS_SHOWN; i++) {
        const struct profile_function *function = next->location->function;
        bool is_named = !profile_is_unnamed(function);

        text_append(text, i ? ", " : "; ", "%s", i ? "" : is_call ? "calls " : "goes to ");
        if (!is_call || !is_named)
            text_append(text, "", "%" PRIx64 " in ", next->location->address);
        text_append(text, "", "%s %.1f%%",
                    is_named ? function->name : profile_binary_name(function->binary),
                    percent(next->count, activity->taken.count));
        next = next_commonest(activity, next);
    }
    if (next)
        text_append(text, " ", "and others");
}

char *activity_describe(const struct activity *activity, const struct instruction *instruction)
{
    const struct profile_outcomes *taken = &activity->taken;
    uint64_t judged = taken->mispredicts + taken->predicted;
    unsigned traits = instruction->class.traits;
    char *text = NULL;

    if (instruction->variable) {
        char *name = demangle(instruction->variable);

        text_append(&text, "; ", "%s", name);
        free(name);
    }
    if (instruction->in_delay_slot)
        text_append(&text, "; ", "delay slot");
    if ((traits & BRANCH_CONDITIONAL) && activity->runs)
        text_append(&text, "; ", "taken %.1f%% of %" PRIu64,
                    percent(activity->exits, activity->runs), activity->runs);
    else if (taken->count)
        text_append(&text, "; ", "taken %" PRIu64 " time%s", taken->count,
                    taken->count == 1 ? "" : "s");
    if (traits & BRANCH_INDIRECT)
        describe_destinations(&text, activity, instruction->class.kind == INSTRUCTION_CALL);
    if (taken->mispredicts || (judged && (traits & (BRANCH_CONDITIONAL | BRANCH_INDIRECT))))
        text_append(&text, "; ", "mispredicted %.1f%%", percent(taken->mispredicts, judged));
    return text ?: memory_strdup("");
}
