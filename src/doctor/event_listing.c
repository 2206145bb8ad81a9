#include "doctor/checks.h"

#include "base/memory.h"
#include "metric/formula.h"
#include "pmu/catalogue.h"
#include "pmu/generic.h"
#include "pmu/trial.h"
#include "pmu/vendor/expansion.h"

static const char *description_of(const char *name, const struct event_context *context)
{
    const struct vendor_event *vendor =
        vendor_list_event(machine_vendor_list(context->machine, context->core), name);
    struct generic_event generic;

    if (generic_event_find(&generic, name))
        return generic.description;
    return vendor ? vendor->description : NULL;
}

/* With no `trial`, it isn't tried. */
static void list_event(struct event_listing *listing, const struct event *event, const char *pmu,
                       const struct event_context *context, struct trial *trial)
{
    struct listed_event *listed = event_listing_add(listing, event->name, pmu);
    struct event slots;
    bool needs_slots =
        event->meaning == MEANS_SLOTS_METRIC && event_resolve_name(&slots, "slots", context);

    listed->description = memory_strdup(description_of(event->name, context));
    listed->has_code = event->found;
    listed->type = event->attr.type;
    listed->config = event->attr.config;
    listed->config1 = event->attr.config1;
    if (!event->found)
        listed->missing = machine_why_absent(context->machine, context->core);
    else if (trial)
        listed->missing = trial_vet(trial, event, needs_slots ? &slots : NULL);
    /* Without privilege nothing is known against it. */
    if (event->found && trial && trial->error)
        listed->missing = NULL;
}

static void list_core_events(struct event_listing *listing, const struct event_context *context,
                             struct trial *trial, bool with_software)
{
    const struct vendor_list *vendor = machine_vendor_list(context->machine, context->core);
    const char *pmu = context->core->pmu.name;
    struct names names = {0};
    struct event event;

    catalogue_add_core_events(context->core, &names);
    for (size_t i = 0; i < names.count; i++) {
        event_resolve_name(&event, names.items[i], context);
        if (event.on_core || with_software)
            list_event(listing, &event, event.on_core ? pmu : "software", context, trial);
    }
    for (size_t i = 0; i < vendor->event_count; i++) {
        if (vendor->events[i].of_package || names_find(&names, vendor->events[i].name))
            continue;
        event_resolve_vendor(&event, vendor->events[i].name, context);
        list_event(listing, &event, pmu, context, trial);
    }
    names_release(&names);
}

static void list_metric(struct event_listing *listing, const struct vendor_metric *metric,
                        const struct event_context *context, struct names *known_events)
{
    struct expansion expansion = {*context, formula_builtin, .known_events = known_events};
    struct expression *formula = expansion_of_vendor(&expansion, metric);
    struct listed_metric *listed =
        memory_append(listing->metrics, listing->metric_count, listing->metric_capacity);

    *listed = (struct listed_metric){
        .name = memory_strdup(metric->name),
        .pmu = memory_strdup(context->core->pmu.name),
        .description = memory_strdup(metric->description),
        .unit = *metric->unit ? memory_strdup(metric->unit) : NULL,
        .expression = memory_strdup(metric->expression),
        .missing = formula ? NULL : memory_strdup(expansion.why.message),
    };
    for (size_t i = 0; i < metric->groups.count; i++)
        names_add(&listed->groups, "%s", metric->groups.items[i]);
    expression_free(formula);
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
            list_event(listing, events, list.specs->scope, context, trial);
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
    machine.event_lists = options->event_lists;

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

void event_listing_describe(struct event_listing *listing, const struct live_options *options)
{
    struct machine machine;

    machine_init(&machine, options->sysfs, options->procfs);
    machine.event_lists = options->event_lists;
    for (size_t k = 0; k < machine.core_count; k++) {
        struct event_context context = {.machine = &machine, .core = &machine.cores[k]};
        const struct vendor_list *vendor = machine_vendor_list(&machine, context.core);
        struct names known_events = {0};

        list_core_events(listing, &context, NULL, k == 0);
        if (k == 0)
            list_other_events(listing, &context, NULL);
        if (k == 0 && vendor->missing)
            warnings_add(&listing->warnings, memory_strdup(vendor->missing));
        for (size_t i = 0; i < vendor->metric_count; i++)
            list_metric(listing, &vendor->metrics[i], &context, &known_events);
        names_release(&known_events);
    }
    list_tracepoints(listing, &machine);
    machine_release(&machine);
}
