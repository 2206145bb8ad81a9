#include "pmu/sampling_event.h"

#include <stdio.h>

#include "pmu/event.h"

static int resolve(struct sampling_event *result, const struct event_spec *spec,
                   struct event_context context, struct failure *failure)
{
    struct event events[LAYOUT_MAX_KINDS], brs;
    int error = event_resolve(events, spec, context, failure);
    bool found = false;

    if (error)
        return error;
    snprintf(result->name, sizeof(result->name), "%.127s", events[0].name);
    result->kind_count = context.machine->core_count;
    for (size_t k = 0; k < result->kind_count; k++) {
        context.core = &context.machine->cores[k];
        event_resolve_name(&brs, "branch-brs", &context);
        brs.attr.exclude_user = events[k].attr.exclude_user;
        brs.attr.exclude_kernel = events[k].attr.exclude_kernel;
        result->kinds[k] = (struct sampling_kind){
            .cpus = context.core->cpus,
            .has_event = events[k].found,
            .attr = events[k].attr,
            .has_brs = brs.found,
            .brs_attr = brs.attr,
        };
        result->counts_branches |= events[k].meaning == MEANS_BRANCHES;
        found |= events[k].found;
    }
    if (found)
        return 0;
    return fail(failure, ENOENT, "can't sample %s: %s", result->name,
                machine_why_absent(context.machine, context.core)->text);
}

int sampling_event_resolve(struct sampling_event *event, const char *text,
                           const struct plan_request *request, struct failure *failure)
{
    struct machine machine;
    struct event_list list;
    int error = event_list_parse(&list, text, failure);

    *event = (struct sampling_event){0};
    if (error)
        return error;
    if (list.count > 1)
        return fail_usage(failure, "'%s' names %zu events, but only one can be sampled", text,
                          list.count);
    machine_init(&machine, request->sysfs, request->procfs);
    machine.event_lists = request->event_lists;
    error = resolve(event, &list.specs[0],
                    (struct event_context){&machine, machine.cores, request->user_only,
                                           request->kernel_only, .for_sampling = true},
                    failure);
    machine_release(&machine);
    return error;
}
