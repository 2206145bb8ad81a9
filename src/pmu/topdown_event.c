#include "pmu/topdown_event.h"

/* A general counter is preferred to the fixed one for slots. Linux never clears the metrics
 * register for slots alone, and when that overflows it adds the counter's preloaded value to the
 * count. Older kernels also name the fixed event in a guest that lacks its counter. */
static const char *choose_event(struct grouping *grouping, const struct method_event *wanted,
                                const struct event_context *context, struct trial *trial)
{
    struct event event;

    if (!wanted->otherwise || grouping_find(grouping, wanted->name))
        return wanted->name;
    if (event_resolve_name(&event, wanted->otherwise, context) && !trial_vet(trial, &event, NULL))
        return wanted->otherwise;
    return event_resolve_name(&event, wanted->name, context) ? wanted->name : wanted->otherwise;
}

static bool has_meaning(const struct grouping *grouping, enum event_meaning meaning)
{
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->entries[i].event.meaning == meaning)
            return true;
    return false;
}

static void offer_fixed_counter(const struct grouping *grouping, struct grouped_event *entry,
                                const char *name, const struct event_context *context,
                                struct trial *trial)
{
    if (!machine_hypervisor(context->machine) &&
        event_resolve_name(&entry->relief, name, context) &&
        !has_meaning(grouping, entry->relief.meaning) && !trial_vet(trial, &entry->relief, NULL))
        entry->relief_source = name;
}

void topdown_event_add(struct grouping *grouping, const struct method_event *wanted,
                       const struct event_context *context, struct trial *trial)
{
    struct event event;

    event_resolve_name(&event, choose_event(grouping, wanted, context, trial), context);
    if (grouping_find(grouping, event.name))
        return;

    struct grouped_event *entry = grouping_add(grouping, &event, 0);
    if (!event.found)
        entry->missing = machine_why_absent(context->machine, context->core);
    else if (wanted->otherwise)
        offer_fixed_counter(grouping, entry, wanted->name, context, trial);
}
