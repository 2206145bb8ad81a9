#include "doctor/checks.h"

#include "base/memory.h"
#include "pmu/catalogue.h"
#include "pmu/trial.h"

static void list_event(struct event_listing *listing, const struct event *event, const char *pmu,
                       const struct event *slots, struct trial *trial)
{
    struct listed_event *listed = event_listing_add(listing, event->name, pmu);

    listed->has_code = event->found;
    listed->type = event->attr.type;
    listed->config = event->attr.config;
    listed->missing = event->found ? trial_vet(trial, event, slots)
                                   : machine_why_absent(trial->machine, trial->core);
    /* Without privilege nothing is known against it. */
    if (event->found && trial->error)
        listed->missing = NULL;
}

static void list_core_events(struct event_listing *listing, const struct event_context *context,
                             struct trial *trial, bool with_software)
{
    struct names names = {0};
    struct event event, slots;

    catalogue_add_core_events(context->core, &names);
    event_resolve_name(&slots, "slots", context);
    for (size_t i = 0; i < names.count; i++) {
        event_resolve_name(&event, names.items[i], context);
        if (event.on_core || with_software)
            list_event(listing, &event, event.on_core ? context->core->pmu.name : "software",
                       event.meaning == MEANS_SLOTS_METRIC ? &slots : NULL, trial);
    }
    names_release(&names);
}

static void list_other_events(struct event_listing *listing, const struct event_context *context,
                              struct trial *trial)
{
    struct event events[LAYOUT_MAX_KINDS];
    struct names names = {0};
    struct event_list list;
    struct failure ignored;

    catalogue_add_other_events(context->machine, &names);
    for (size_t i = 0; i < names.count; i++)
        if (!event_list_parse(&list, names.items[i], &ignored) &&
            !event_resolve(events, list.specs, *context, &ignored))
            list_event(listing, events, list.specs->scope, NULL, trial);
    names_release(&names);
}

static void list_tracepoints(struct event_listing *listing, struct machine *machine)
{
    struct names names = {0};
    struct failure failure;

    if (tracefs_open(&machine->tracefs, machine->sysfs, &failure)) {
        warnings_add(&listing->warnings, memory_strdup(failure.message));
        return;
    }
    tracefs_list(&machine->tracefs, &names);
    for (size_t i = 0; i < names.count; i++)
        event_listing_add(listing, names.items[i], "tracepoint")->type = PERF_TYPE_TRACEPOINT;
    names_release(&names);
}

void event_listing_fill(struct event_listing *listing, const struct live_options *options)
{
    struct machine machine;
    struct failure failure;
    bool denied = false, first = true;

    machine_init(&machine, options->sysfs, options->procfs);

    struct cpuset online = machine_online_cpus(&machine);
    for (size_t k = 0; k < machine.core_count; k++) {
        struct event_context context = {.machine = &machine, .core = &machine.cores[k]};
        struct trial trial = trial_on(&machine, context.core, &online, &failure);

        if (trial.cpu < 0)
            continue;
        list_core_events(listing, &context, &trial, first);
        if (first)
            list_other_events(listing, &context, &trial);
        first = false;
        denied |= trial.error != 0;
    }
    if (denied)
        warnings_add(&listing->warnings,
                     memory_printf("the events weren't tried: %s", failure.message));
    list_tracepoints(listing, &machine);
    machine_release(&machine);
}
