/* The events to sample for level 1 of topdown. */
#include "pmu/sampling_event.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "pmu/event.h"
#include "pmu/trial.h"

/* Corrections and spares are left out, as each event takes a counter for the whole run. NULL if the
 * method can't be sampled here. */
static char *events_of(const struct method *method, const struct event_context *context)
{
    const struct machine *machine = context->machine;
    struct event event;

    if (method->style != STYLE_PLAIN || (method->needs_width && !context->core->width) ||
        (method->unless && event_resolve_name(&event, method->unless, context)) ||
        (method->needs_whole_core && (machine_has_smt(machine) || machine_hypervisor(machine))))
        return NULL;
    char *events = memory_strdup("cycles,instructions");

    for (const struct method_event *wanted = method->events; wanted->name; wanted++) {
        const char *name = wanted->otherwise ?: wanted->name;
        bool found = event_resolve_name(&event, name, context);

        if (wanted->level > 1 ||
            (wanted->role != ROLE_NEEDED && wanted->role != ROLE_WHERE_OFFERED))
            continue;
        /* The parts of a CPI stack aren't shares, and no sample can come of Intel's metrics. */
        if ((!found && wanted->role == ROLE_NEEDED) || event.meaning == MEANS_SLOTS_METRIC ||
            part_tree[wanted->part].family != TOPDOWN_SLOTS) {
            free(events);
            return NULL;
        }
        if (found)
            text_append(&events, ",", "%s", name);
    }
    return events;
}

static int find_only_kind(struct event_context *context, const struct cpuset *cpus,
                          struct failure *failure)
{
    const struct machine *machine = context->machine;

    context->core = NULL;
    for (size_t k = 0; k < machine->core_count; k++) {
        if (trial_on(machine, &machine->cores[k], cpus, NULL).cpu < 0)
            continue;
        if (context->core)
            return fail_usage(failure, "each kind of core has its own topdown events: choose CPUs "
                                       "of one kind with -C to sample them");
        context->core = &machine->cores[k];
    }
    context->core = context->core ?: machine->cores;
    return 0;
}

int sampled_topdown_candidate(char **events, struct topdown_setup *setup, size_t rank,
                              const struct plan_request *request, struct failure *failure)
{
    struct machine machine;
    struct event_context context = {.machine = &machine, .for_sampling = true};

    machine_init(&machine, request->sysfs, request->procfs);
    int error = find_only_kind(&context, request->cpus, failure);

    *events = NULL;
    for (size_t i = 0; !error && !*events && context.core->model->methods[i]; i++) {
        const struct method *method = context.core->model->methods[i];

        *events = events_of(method, &context);
        *setup = (struct topdown_setup){.width = context.core->width, .level = 1};
        snprintf(setup->method, sizeof(setup->method), "%s", method->name);
        if (*events && rank-- > 0) {
            free(*events);
            *events = NULL;
        }
    }
    if (!error && !*events)
        error = fail(failure, ENOENT, "can't sample topdown: %s",
                     context.core->has_pmu ? "this CPU has no ordinary events that count slots"
                                           : machine_why_absent(&machine, context.core)->text);
    machine_release(&machine);
    return error;
}
