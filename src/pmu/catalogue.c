#include "pmu/catalogue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "pmu/generic.h"

static void add_sysfs_events(const struct pmu *pmu, struct names *names)
{
    struct names events = pmu_events(pmu);

    for (size_t i = 0; i < events.count; i++)
        names_add_once(names, events.items[i]);
    names_release(&events);
}

void catalogue_add_core_events(const struct core *core, struct names *names)
{
    struct generic_event generic;

    for (size_t i = 0; generic_event_at(&generic, i); i++)
        for (size_t n = 0; n < GENERIC_MAX_NAMES; n++)
            names_add_once(names, generic.names[n]);
    add_sysfs_events(&core->pmu, names);
    for (const struct cpu_event *event = core->model->events; event && event->name; event++)
        names_add_once(names, event->name);
}

void catalogue_add_other_events(const struct machine *machine, struct names *names)
{
    struct names pmus = pmu_list(machine->sysfs);
    struct pmu pmu;

    for (size_t p = 0; p < pmus.count; p++) {
        if (!pmu_find(&pmu, machine->sysfs, pmus.items[p]) || pmu_scope(&pmu) != PMU_OF_CPU)
            continue;

        struct names events = pmu_events(&pmu);
        for (size_t e = 0; e < events.count; e++)
            names_add(names, "%s/%s/", pmu.name, events.items[e]);
        names_release(&events);
    }
    names_release(&pmus);
}

bool catalogue_knows_elsewhere(const char *name)
{
    for (const struct cpu_model *model = NULL; (model = cpu_model_next(model));)
        if (cpu_model_event(model, name))
            return true;
    return method_event_is_known(name);
}

/* Releases `names`. */
static int fail_unknown(const char *what, const char *typed, struct names *names,
                        struct failure *failure)
{
    char *suggestion = names_suggest(names, typed, "'bpfpmu list' has them all");
    int error = fail_usage(failure, "unknown %s '%s'%s", what, typed, suggestion);

    free(suggestion);
    names_release(names);
    return error;
}

/* Adds to a failure that the name may be in lists that aren't there. */
static int mention_lists(struct machine *machine, int error, struct failure *failure)
{
    const char *missing = machine_vendor_list(machine, machine->cores)->missing;
    struct failure before = *failure;

    if (missing)
        failure_format(failure, true, "%s (%s)", before.message, missing);
    return error;
}

int catalogue_fail_name(struct machine *machine, const char *name, struct failure *failure)
{
    struct names names = {0};

    for (size_t k = 0; k < machine->core_count; k++) {
        const struct vendor_list *list = machine_vendor_list(machine, &machine->cores[k]);

        catalogue_add_core_events(&machine->cores[k], &names);
        for (size_t i = 0; i < list->event_count; i++)
            if (!list->events[i].of_package)
                names_add(&names, "%s", list->events[i].name);
    }
    catalogue_add_other_events(machine, &names);
    /* It may be a tracepoint without its subsystem. */
    if (strchr(name, '_') && !tracefs_open(&machine->tracefs, machine->sysfs, failure))
        tracefs_list(&machine->tracefs, &names);
    int error = fail_unknown("event", name, &names, failure);

    return strpbrk(name, "._") ? mention_lists(machine, error, failure) : error;
}

int catalogue_fail_metric(struct machine *machine, const char *name, struct failure *failure)
{
    struct names names = {0};

    for (size_t k = 0; k < machine->core_count; k++) {
        const struct vendor_list *list = machine_vendor_list(machine, &machine->cores[k]);

        for (size_t i = 0; i < list->metric_count; i++) {
            names_add_once(&names, list->metrics[i].name);
            for (size_t g = 0; g < list->metrics[i].groups.count; g++)
                names_add_once(&names, list->metrics[i].groups.items[g]);
        }
    }
    char *suggestion = names_suggest(&names, name,
                                     "'bpfpmu list' has the vendor's, and "
                                     "NAME=EXPRESSION defines your own");
    int error = fail_usage(failure, "unknown metric '%s'%s", name, suggestion);

    free(suggestion);
    names_release(&names);
    return mention_lists(machine, error, failure);
}

char *catalogue_hint_hyphen(const struct core *core, const char *word)
{
    struct names names = {0};
    size_t length = strlen(word);
    bool begins_name = false;

    catalogue_add_core_events(core, &names);
    for (size_t i = 0; i < names.count; i++)
        begins_name |= !strncasecmp(names.items[i], word, length) && names.items[i][length] == '-';
    names_release(&names);
    return begins_name ? memory_printf("unknown event '%s'; a hyphen in a name needs a backslash, "
                                       "as in 'page\\-faults'",
                                       word)
                       : NULL;
}

int catalogue_fail_tracepoint(const struct machine *machine, const struct event_spec *spec,
                              struct failure *failure)
{
    char typed[2 * EVENT_TEXT_SIZE];
    struct names names = {0};

    snprintf(typed, sizeof(typed), "%s:%s", spec->scope, spec->body);
    tracefs_list(&machine->tracefs, &names);
    return fail_unknown("tracepoint", typed, &names, failure);
}

int catalogue_fail_pmu(const struct machine *machine, const char *name, struct failure *failure)
{
    struct names names = pmu_list(machine->sysfs);

    return fail_unknown("PMU", name, &names, failure);
}

int catalogue_fail_term(const struct pmu *pmu, const char *term, struct failure *failure)
{
    char what[EVENT_TEXT_SIZE + 32];
    struct names names = pmu_terms(pmu);

    add_sysfs_events(pmu, &names);
    snprintf(what, sizeof(what), "%s event or term", pmu->name);
    return fail_unknown(what, term, &names, failure);
}
