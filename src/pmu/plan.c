#include "pmu/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/memory.h"
#include "pmu/free_running.h"
#include "pmu/metric_plan.h"
#include "pmu/reserve.h"
#include "pmu/topdown_fallback.h"

#define DEFAULT_EVENTS "cycles,instructions"

struct kind_plan {
    struct grouping grouping; /* entry i is event i of the list, and the planner's own follow */
    struct topdown_fallback_result topdown;
    struct names notes;
    bool watched;
};

struct planner {
    const struct plan_request *request;
    struct failure *failure;
    struct machine machine;
    struct event_list list;
    size_t typed_count; /* the events of the list before those that metrics need */
    struct topdown_fallback_request fallback;
    struct kind_plan kinds[LAYOUT_MAX_KINDS];
};

static struct event_context context_of(struct planner *planner, size_t kind)
{
    return (struct event_context){
        .machine = &planner->machine,
        .core = &planner->machine.cores[kind],
        .user_only = planner->request->user_only,
        .kernel_only = planner->request->kernel_only,
    };
}

static void name_apart(struct grouping *grouping, struct event *event)
{
    size_t length = strlen(event->name);

    for (unsigned repeat = 2; grouping_find(grouping, event->name); repeat++)
        snprintf(event->name + length, sizeof(event->name) - length, "#%u", repeat);
}

static int add_listed_event(struct planner *planner, size_t index)
{
    const struct event_spec *spec = &planner->list.specs[index];
    struct event events[LAYOUT_MAX_KINDS];
    bool braced = index && spec[-1].group == spec->group;
    int error = event_resolve(events, spec, context_of(planner, 0), planner->failure);

    for (size_t k = 0; !error && k < planner->machine.core_count; k++) {
        struct grouping *grouping = &planner->kinds[k].grouping;

        name_apart(grouping, &events[k]);
        struct grouped_event *entry =
            grouping_add(grouping, &events[k], braced ? grouping->entries[index - 1].bundle : 0);
        if (!events[k].found)
            entry->missing = machine_why_absent(&planner->machine, &planner->machine.cores[k]);
    }
    return error;
}

static struct grouped_event *find_same(struct grouping *grouping, const struct event *event)
{
    for (size_t i = 0; i < grouping->count; i++)
        if (event_is_same(&grouping->entries[i].event, event))
            return &grouping->entries[i];
    return grouping_find(grouping, event->name);
}

static const char *count_for_metric(void *context, const char *name, size_t kind)
{
    struct planner *planner = context;
    struct grouping *grouping = &planner->kinds[kind].grouping;
    struct event_list *list = &planner->list, parsed;
    struct event events[LAYOUT_MAX_KINDS];

    if (grouping_find(grouping, name))
        return name;
    if (event_list_parse(&parsed, name, planner->failure) ||
        event_resolve(events, parsed.specs, context_of(planner, 0), planner->failure))
        return NULL;
    if (events[kind].meaning == MEANS_SLOTS_METRIC && !count_for_metric(planner, "slots", kind))
        return NULL;
    /* Topdown knows it by that name, and a second one would open a second group. */
    if (events[kind].meaning == MEANS_SLOTS && !parsed.specs->modifiers[0] &&
        strcmp(name, "slots") != 0)
        return count_for_metric(planner, "slots", kind);
    const struct grouped_event *same = find_same(grouping, &events[kind]);

    if (same)
        return same->event.name;
    if (list->count == ARRAY_SIZE(list->specs)) {
        failure_format(planner->failure, true,
                       "too many events: these metrics need more than %zu; ask for fewer at a time",
                       list->count);
        return NULL;
    }
    list->specs[list->count] = parsed.specs[0];
    list->specs[list->count].group = list->count ? list->specs[list->count - 1].group + 1 : 0;
    if (add_listed_event(planner, list->count++))
        return NULL;
    return grouping->entries[list->count - 1].event.name;
}

static int add_metrics(struct planner *planner, struct layout *layout)
{
    const struct plan_request *request = planner->request;
    struct metric_plan plan = {context_of(planner, 0), request->builtin, &planner->list,
                               count_for_metric, planner};

    planner->typed_count = planner->list.count;
    int error =
        request->metrics ? metric_plan_add(&plan, request->metrics, layout, planner->failure) : 0;

    if (error || (request->topdown_level <= BUILT_IN_LEVELS && !request->topdown_part))
        return error;
    return metric_plan_add_topdown(&plan, request->topdown_part, MAX(request->topdown_level, 0),
                                   layout, planner->failure);
}

static void add_unless_listed(struct grouping *grouping, const char *name,
                              const struct event_context *context)
{
    struct event event;

    if (!grouping_find(grouping, name) && event_resolve_name(&event, name, context))
        grouping_add(grouping, &event, 0);
}

static void find_reliefs(struct grouping *grouping, struct trial *trial)
{
    int ipc_terms[2];

    grouping_find_ipc(grouping, &ipc_terms[0], &ipc_terms[1]);
    for (size_t i = 0; i < ARRAY_SIZE(ipc_terms) && ipc_terms[i] >= 0; i++) {
        struct grouped_event *entry = &grouping->entries[ipc_terms[i]];

        entry->relief_source = free_running_find(&entry->relief, &entry->event, trial);
    }
}

static void arrange(struct grouping *grouping, struct trial *trial)
{
    bool can_be_saved = false;

    find_reliefs(grouping, trial);
    /* The kernel accepts a metric that contradicts its leader, so only vetting finds that. */
    for (size_t i = 0; i < grouping->count; i++)
        if (!grouping->entries[i].event.on_core ||
            grouping->entries[i].event.meaning == MEANS_SLOTS_METRIC)
            grouping_vet(grouping, &grouping->entries[i], trial);
    if (grouping_pin(grouping, trial) == TRIAL_RUNS)
        return;
    for (size_t i = 0; i < grouping->count; i++) {
        struct grouped_event *entry = &grouping->entries[i];

        if (entry->event.on_core)
            grouping_vet(grouping, entry, trial);
        can_be_saved |= entry->missing && entry->relief_source;
    }
    if (grouping_pin(grouping, trial) == TRIAL_RUNS && !can_be_saved)
        return;
    if (grouping_pin_relieved(grouping, trial) != TRIAL_RUNS)
        grouping_rotate(grouping, 0, trial);
}

static void note_counters(struct kind_plan *kind, const struct trial *trial)
{
    if (trial->machine->mediates_pmu && kind->grouping.pinned)
        names_add(&kind->notes, "KVM lends the PMU to its guests, so what they run isn't counted");
    if (trial->frozen)
        names_add(&kind->notes,
                  "%u of this virtual machine's counters can't be used, as the host has frozen "
                  "one; if its NMI watchdog is on, 'sysctl kernel.nmi_watchdog=0' there frees it",
                  trial->frozen);
    for (size_t i = 0; i < kind->grouping.count; i++) {
        const struct grouped_event *entry = &kind->grouping.entries[i];

        if (entry->relieved && !entry->event.on_core)
            names_add(&kind->notes, "%s come from the %s register, which saves a counter%s",
                      entry->event.name, entry->relief_source,
                      trial->beside_sampling ? ", but also counts the sampler's interrupts" : "");
    }
}

static bool wants_counters(const struct grouping *grouping)
{
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->entries[i].event.on_core)
            return true;
    return false;
}

static void add_topdown(struct kind_plan *kind, struct topdown_fallback_request request,
                        const struct event_context *context, struct trial *trial)
{
    const struct reason *no_cycles = grouping_find(&kind->grouping, "cycles")->missing;

    request.context = context;
    if (no_cycles)
        kind->topdown.missing = reason_copy(no_cycles);
    else
        topdown_fallback_run(&kind->topdown, &kind->grouping, &request, trial);
}

static int plan_kind(struct planner *planner, size_t index, struct plan_kind *planned)
{
    struct event_context context = context_of(planner, index);
    struct kind_plan *kind = &planner->kinds[index];
    struct trial trial =
        trial_on(context.machine, context.core, planner->request->cpus, planner->failure);

    trial.beside_sampling = planner->request->beside_sampling;
    kind->watched = trial.cpu >= 0;
    if (!kind->watched) {
        for (size_t i = 0; i < kind->grouping.count; i++)
            if (kind->grouping.entries[i].event.on_core)
                kind->grouping.entries[i].missing =
                    CAUSE(REASON_OTHER, "no CPU of its kind is watched");
        return 0;
    }
    if (planner->fallback.level) {
        add_unless_listed(&kind->grouping, "cycles", &context);
        add_unless_listed(&kind->grouping, "instructions", &context);
    }

    struct reserve reserve = {0};
    if (wants_counters(&kind->grouping))
        reserve_hold(&reserve, &trial, &context, planner->request);
    arrange(&kind->grouping, &trial);
    if (planner->fallback.level)
        add_topdown(kind, planner->fallback, &context, &trial);
    memcpy(planned->reserved, reserve.attrs, sizeof(planned->reserved));
    planned->reserved_count = reserve.count;
    reserve_release(&reserve);
    note_counters(kind, &trial);
    return trial.error;
}

static void describe_event(const struct planner *planner, size_t index, struct layout *layout)
{
    const char *name = planner->kinds[0].grouping.entries[index].event.name;
    const struct reason *missing = NULL;
    bool counted = false;

    for (size_t k = 0; k < planner->machine.core_count; k++) {
        const struct grouped_event *entry = &planner->kinds[k].grouping.entries[index];

        counted |= planner->kinds[k].watched && !entry->missing;
        if (entry->missing && (!missing || entry->event.found))
            missing = entry->missing;
    }
    layout_add_event(layout, name, counted ? NULL : missing);
    layout->events[index].implied = index >= planner->typed_count;
    for (size_t k = 0; counted && k < planner->machine.core_count; k++) {
        const struct grouped_event *entry = &planner->kinds[k].grouping.entries[index];
        bool meant_for_it = entry->event.found || (!layout->events[index].implied &&
                                                   planner->list.specs[index].form != EVENT_OF_PMU);

        if (planner->kinds[k].watched && entry->missing && meant_for_it)
            layout_add_note(layout, "%s: %s isn't counted there: %s", layout->kinds[k].name, name,
                            entry->missing->text);
    }
}

static const struct reason *why_no_ipc(const struct grouping *grouping)
{
    int cycles, instructions;

    grouping_find_ipc(grouping, &cycles, &instructions);
    if (cycles >= 0)
        return NULL;
    for (size_t i = 0; i < grouping->count; i++) {
        const struct grouped_event *entry = &grouping->entries[i];

        if (entry->missing &&
            (entry->event.meaning == MEANS_CYCLES || entry->event.meaning == MEANS_INSTRUCTIONS))
            return entry->missing;
    }
    return CAUSE(REASON_NOT_ASKED,
                 "-e leaves out cycles or instructions, or filters them differently");
}

static void add_notes(struct layout *layout, size_t kind, const struct names *notes)
{
    bool hybrid = layout->kind_count > 1;

    for (size_t i = 0; i < notes->count; i++)
        layout_add_note(layout, "%s%s%s", hybrid ? layout->kinds[kind].name : "",
                        hybrid ? ": " : "", notes->items[i]);
}

static void describe_metrics(const struct planner *planner, struct layout *layout)
{
    const struct reason *no_ipc = CAUSE(REASON_OTHER, "no CPU is watched");
    const struct reason *no_topdown =
        REASON(REASON_NOT_ASKED, "it wasn't asked for", "add --topdown");

    for (size_t k = 0; k < layout->kind_count; k++) {
        const struct kind_plan *kind = &planner->kinds[k];

        if (kind->watched && no_ipc)
            no_ipc = why_no_ipc(&kind->grouping);
        if (kind->watched && no_topdown && planner->fallback.level)
            no_topdown = kind->topdown.missing.text ? &kind->topdown.missing : NULL;
        add_notes(layout, k, &kind->notes);
        add_notes(layout, k, &kind->topdown.notes);
        layout->kinds[k].topdown_limit =
            reason_copy(kind->topdown.limit.text ? &kind->topdown.limit : &kind->topdown.missing);
    }
    for (size_t k = 0; !no_topdown && k < layout->kind_count; k++)
        if (planner->kinds[k].topdown.missing.text && !layout->kinds[k].topdown.method[0])
            layout_add_note(layout, "%s: topdown isn't measured there: %s", layout->kinds[k].name,
                            planner->kinds[k].topdown.missing.text);
    layout->ipc_missing = reason_copy(no_ipc);
    layout->topdown_missing = reason_copy(no_topdown);
}

static int write_plan(const struct planner *planner, struct plan *plan, struct layout *layout)
{
    struct utsname system;

    uname(&system);
    layout->arch = memory_strdup(system.machine);
    layout->cpu_model = memory_strdup(planner->machine.cores[0].cpuid);
    layout->user_only = planner->request->user_only;
    layout->kernel_only = planner->request->kernel_only;
    plan->kind_count = planner->machine.core_count;
    for (size_t k = 0; k < plan->kind_count; k++) {
        const struct kind_plan *kind = &planner->kinds[k];
        size_t places = grouping_places_needed(&kind->grouping);

        if (places > LAYOUT_MAX_COUNTERS)
            return fail_usage(planner->failure,
                              "too many events: with one more for each group that takes turns they "
                              "need %zu places, and there are %d",
                              places, LAYOUT_MAX_COUNTERS);
        plan->concessions += kind->topdown.concessions + kind->grouping.rotating_count;
        plan->kinds[k].cpus = planner->machine.cores[k].cpus;
        layout_add_kind(layout, planner->machine.cores[k].pmu.name)->topdown = kind->topdown.setup;
        grouping_write(&kind->grouping, &plan->kinds[k], layout);
    }
    for (size_t i = 0; i < planner->list.count; i++)
        describe_event(planner, i, layout);
    describe_metrics(planner, layout);
    metric_plan_note_missing(layout, planner->machine.cores[0].has_pmu);
    return 0;
}

/* perf takes these times as events. No counter gives them, so they become metrics. */
static int take_times_from_list(struct planner *planner, struct layout *layout)
{
    struct event_list *list = &planner->list;
    size_t kept = 0;
    int error = 0;

    for (size_t i = 0; i < list->count; i++) {
        const struct event_spec *spec = &list->specs[i];

        if (!error && spec->form == EVENT_NAMED && metric_plan_is_time(spec->body))
            error = metric_plan_add_time(spec->body, planner->request->builtin, layout,
                                         planner->failure);
        else
            list->specs[kept++] = *spec;
    }
    list->count = kept;
    return error;
}

static int read_request(struct planner *planner)
{
    const struct plan_request *request = planner->request;
    bool topdown_by_default = (!request->events && !request->metrics) || request->topdown_method;

    planner->fallback.level =
        request->topdown_level < 0 ? topdown_by_default : request->topdown_level;
    if (request->topdown_part || planner->fallback.level > BUILT_IN_LEVELS)
        planner->fallback.level = BUILT_IN_LEVELS;
    return topdown_fallback_parse_style(request->topdown_method, &planner->fallback.style,
                                        planner->failure)
               ?: event_list_parse(&planner->list, request->events ?: DEFAULT_EVENTS,
                                   planner->failure);
}

int plan_make(struct plan *plan, struct layout *layout, const struct plan_request *request,
              struct failure *failure)
{
    struct planner *planner = memory_new(1, sizeof(*planner));

    memset(plan, 0, sizeof(*plan));
    planner->request = request;
    planner->failure = failure;
    machine_init(&planner->machine, request->sysfs, request->procfs);
    planner->machine.event_lists = request->event_lists;

    int error = read_request(planner) ?: take_times_from_list(planner, layout);
    for (size_t i = 0; !error && i < planner->list.count; i++)
        error = add_listed_event(planner, i);
    if (!error)
        error = add_metrics(planner, layout);
    for (size_t k = 0; !error && k < planner->machine.core_count; k++)
        error = plan_kind(planner, k, &plan->kinds[k]);
    if (!error)
        error = write_plan(planner, plan, layout);
    for (size_t k = 0; k < LAYOUT_MAX_KINDS; k++) {
        names_release(&planner->kinds[k].notes);
        names_release(&planner->kinds[k].topdown.notes);
        reason_release(&planner->kinds[k].topdown.missing);
        reason_release(&planner->kinds[k].topdown.limit);
    }
    machine_release(&planner->machine);
    free(planner);
    return error;
}
