/* Topdown below level 2. A whole level has more events than a run can take, so this adds the
 * children of one part, and the parts that lead down to it. */
#include "pmu/metric_plan.h"

#include <stdlib.h>
#include <string.h>

#include "arch/method.h"
#include "base/memory.h"
#include "pmu/vendor/topdown_tree.h"

#define STOPS_SHORT "topdown stops short of level %u: "

/* NULL if it is no part of slots in levels 1 and 2. */
static const struct part *built_in_named(const char *name)
{
    for (enum part_id id = PART_NONE + 1; id < PART_COUNT; id++)
        if (part_tree[id].family == TOPDOWN_SLOTS && !strcasecmp(part_tree[id].name, name))
            return &part_tree[id];
    return NULL;
}

/* Up to Ice Lake, only the vendor's formulas split the backend and retiring. */
static bool is_split_already(const struct core *core, const char *name)
{
    const struct part *parent = built_in_named(name);

    for (const struct method *const *method = core->model->methods; parent && *method; method++)
        for (const struct method_event *event = (*method)->events; event->name; event++)
            if (part_tree[event->part].parent == parent)
                return true;
    return false;
}

static int add_part(const struct metric_plan *plan, const struct vendor_list *list,
                    const struct vendor_metric *vendor, struct layout *layout,
                    struct failure *failure)
{
    const struct vendor_metric *parent = vendor_tree_parent(list, vendor);

    if (!parent || is_split_already(plan->context.core, vendor_tree_name(parent)) ||
        layout_find_metric(layout, vendor_tree_name(vendor)))
        return 0;
    int error = add_part(plan, list, parent, layout, failure);

    if (error)
        return error;
    struct layout_metric part = {
        .name = memory_strdup(vendor_tree_name(vendor)),
        .parent = memory_strdup(vendor_tree_name(parent)),
        .level = vendor_tree_level(vendor),
        .threshold = vendor_tree_threshold(vendor),
        .sample_event = vendor_tree_sample_event(list, vendor),
        .has_children = vendor_tree_has_children(list, vendor),
    };

    return metric_plan_add_one(plan, &(struct definition){vendor->name, NULL}, &part, layout,
                               failure);
}

static int add_children(const struct metric_plan *plan, const struct vendor_list *list,
                        const struct vendor_metric *parent, struct layout *layout,
                        struct failure *failure)
{
    int error = add_part(plan, list, parent, layout, failure);

    for (size_t i = 0; !error && i < list->metric_count; i++)
        if (vendor_tree_parent(list, &list->metrics[i]) == parent)
            error = add_part(plan, list, &list->metrics[i], layout, failure);
    return error;
}

static int fail_unknown_part(const struct vendor_list *list, const char *part,
                             struct failure *failure)
{
    struct names names = {0};

    for (size_t i = 0; i < list->metric_count; i++)
        if (vendor_tree_level(&list->metrics[i]))
            names_add(&names, "%s", vendor_tree_name(&list->metrics[i]));
    char *suggestion = names_suggest(&names, part, "'bpfpmu list TopdownL' has them");
    int error = fail_usage(failure, "unknown part of topdown '%s'%s", part, suggestion);

    free(suggestion);
    names_release(&names);
    return error;
}

static void note_depth(struct layout *layout, const struct vendor_list *list,
                       const struct vendor_metric *split, unsigned wanted, bool was_named)
{
    unsigned reached = vendor_tree_level(split) + 1;

    if (!vendor_tree_has_children(list, split))
        layout_add_note(layout, STOPS_SHORT "the vendor doesn't split %s", reached,
                        vendor_tree_name(split));
    else if (wanted > reached)
        layout_add_note(layout, STOPS_SHORT "name a part of level %u with --td-part", reached + 1,
                        reached);
    else if (!was_named)
        layout_add_note(layout, "level %u splits only %s; --td-part names another part", reached,
                        vendor_tree_name(split));
}

int metric_plan_add_topdown(const struct metric_plan *plan, const char *part, unsigned level,
                            struct layout *layout, struct failure *failure)
{
    struct machine *machine = plan->context.machine;
    const struct vendor_list *first = machine_vendor_list(machine, machine->cores);
    struct metric_plan of_kind = *plan;
    bool found = false;
    int error = 0;

    for (size_t k = 0; !error && k < machine->core_count; k++) {
        const struct vendor_list *list = machine_vendor_list(machine, &machine->cores[k]);
        const struct vendor_metric *split = part ? vendor_tree_find(list, part)
                                                 : vendor_tree_find(list, "memory_bound")
                                                       ?: vendor_tree_find(list, "resource_bound");

        if (!split)
            continue;
        found = true;
        note_depth(layout, list, split, level, part);
        of_kind.context.core = &machine->cores[k];
        /* So that the part's siblings show whether it is the largest. */
        if (vendor_tree_level(split) == BUILT_IN_LEVELS && vendor_tree_parent(list, split))
            error = add_children(&of_kind, list, vendor_tree_parent(list, split), layout, failure);
        error = error ?: add_children(&of_kind, list, split, layout, failure);
    }
    const struct part *built_in = part ? built_in_named(part) : NULL;

    if (found || (built_in && !built_in->parent && level <= BUILT_IN_LEVELS))
        return error;
    if (part && !built_in && vendor_tree_find(first, "retiring"))
        return fail_unknown_part(first, part, failure);
    layout_add_note(layout, STOPS_SHORT "%s", BUILT_IN_LEVELS + 1,
                    first->missing ?: "the vendor's lists have no such level for this CPU");
    return 0;
}
