#include "pmu/sampling_event.h"

#include <stdio.h>
#include <string.h>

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

int sampling_events_resolve(struct sampling_event *events, size_t *count, const char *text,
                            const struct plan_request *request, struct failure *failure)
{
    struct machine machine;
    struct event_context context = {&machine, machine.cores, request->user_only,
                                    request->kernel_only, .for_sampling = true};
    struct event_list list;
    int error = event_list_parse(&list, text, failure);

    if (error)
        return error;
    if (list.count > *count)
        return fail_usage(failure, "'%s' names %zu events, but at most %zu can be sampled", text,
                          list.count, *count);
    *count = list.count;
    machine_init(&machine, request->sysfs, request->procfs);
    machine.event_lists = request->event_lists;
    for (size_t i = 0; !error && i < list.count; i++) {
        events[i] = (struct sampling_event){0};
        error = resolve(&events[i], &list.specs[i], context, failure);
        for (size_t earlier = 0; !error && earlier < i; earlier++)
            if (!strcmp(events[earlier].name, events[i].name))
                error = fail_usage(failure, "%s is to be sampled twice", events[i].name);
    }
    machine_release(&machine);
    return error;
}
