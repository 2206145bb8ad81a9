#include "pmu/metric_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "pmu/catalogue.h"

struct binding {
    const struct metric_plan *plan;
    size_t kind;
};

static struct expression *bind_event(const struct expression *leaf, void *context)
{
    const struct binding *binding = context;
    const struct metric_plan *plan = binding->plan;
    struct expression *builtin = plan->builtin(leaf->name);
    const char *name = builtin ? NULL : plan->count_event(plan->planner, leaf->name, binding->kind);

    return name ? expression_leaf(EXPRESSION_NAME, name) : builtin;
}

static const struct vendor_list *list_of(const struct metric_plan *plan, size_t kind)
{
    return machine_vendor_list(plan->context.machine, &plan->context.machine->cores[kind]);
}

static void describe(struct layout_metric *metric, const struct vendor_metric *vendor)
{
    if (metric->description)
        return;
    metric->description = memory_strdup(vendor->description);
    metric->unit = *vendor->unit && !metric->parent ? memory_strdup(vendor->unit) : NULL;
}

static int fail_bad_leaf(const struct definition *definition, const struct expansion *expansion,
                         struct failure *failure)
{
    const struct expression *leaf = expansion->bad_leaf;
    char *hint = catalogue_hint_hyphen(expansion->context.core, leaf->name);
    int error = definition_fail(definition, leaf, hint ?: expansion->why.message, failure);

    free(hint);
    return error;
}

/* A definition with no expression is the vendor's. */
static int add_formula(const struct metric_plan *plan, const struct definition *definition,
                       const struct layout *layout, struct layout_metric *metric, size_t kind,
                       struct failure *failure)
{
    struct expansion expansion = {plan->context, plan->builtin, .layout = layout,
                                  .typed = plan->typed};
    const struct vendor_metric *vendor =
        definition->expression ? NULL : vendor_list_metric(list_of(plan, kind), definition->name);

    if (!vendor && !definition->expression)
        return 0;
    struct vendor_metric as_share;

    if (vendor)
        describe(metric, vendor);
    if (vendor && metric->parent) {
        as_share = *vendor;
        as_share.scale = 1;
        vendor = &as_share;
    }
    expansion.context.core = &plan->context.machine->cores[kind];
    struct expression *formula = vendor ? expansion_of_vendor(&expansion, vendor)
                                        : expansion_of_own(&expansion, definition->expression);

    if (expansion.bad_leaf)
        return fail_bad_leaf(definition, &expansion, failure);
    if (!formula) {
        struct reason why = failure_reason(&expansion.why);

        if (!metric->missing.text)
            metric->missing = reason_copy(&why);
        return 0;
    }
    metric->formulas[kind] = expression_rewrite(formula, bind_event, &(struct binding){plan, kind});
    expression_free(formula);
    return metric->formulas[kind] ? 0 : -EINVAL;
}

int metric_plan_add_one(const struct metric_plan *plan, const struct definition *definition,
                        struct layout_metric *metric, struct layout *layout,
                        struct failure *failure)
{
    bool has_formula = false;
    int error = 0;

    for (size_t k = 0; !error && k < plan->context.machine->core_count; k++) {
        error = add_formula(plan, definition, layout, metric, k, failure);
        has_formula |= metric->formulas[k] != NULL;
    }
    if (has_formula)
        reason_release(&metric->missing);
    if (!error)
        return layout_add_metric(layout, metric, failure);
    layout_metric_release(metric);
    return error;
}

static int add_metric(const struct metric_plan *plan, const struct definition *definition,
                      struct layout *layout, struct failure *failure)
{
    struct layout_metric metric = {.name = memory_strdup(definition->name)};

    return metric_plan_add_one(plan, definition, &metric, layout, failure);
}

/* A name is a metric's if it can be, and else a group's. */
static struct names vendor_metrics_named(const struct metric_plan *plan, const char *name)
{
    size_t kinds = plan->context.machine->core_count;
    struct names names = {0};

    for (size_t k = 0; k < kinds; k++) {
        const struct vendor_metric *metric = vendor_list_metric(list_of(plan, k), name);

        if (metric) {
            names_add(&names, "%s", metric->name);
            return names;
        }
    }
    for (size_t k = 0; k < kinds; k++)
        for (size_t i = 0; i < list_of(plan, k)->metric_count; i++)
            if (names_find(&list_of(plan, k)->metrics[i].groups, name))
                names_add(&names, "%s", list_of(plan, k)->metrics[i].name);
    return names;
}

static int add_vendors(const struct metric_plan *plan, const char *name, struct layout *layout,
                       struct failure *failure)
{
    struct names names = vendor_metrics_named(plan, name);
    int error = names.count ? 0 : catalogue_fail_metric(plan->context.machine, name, failure);

    for (size_t i = 0; !error && i < names.count; i++)
        if (!layout_find_metric(layout, names.items[i]))
            error = add_metric(plan, &(struct definition){names.items[i], NULL}, layout, failure);
    names_release(&names);
    return error;
}

int metric_plan_add(const struct metric_plan *plan, const struct definitions *definitions,
                    struct layout *layout, struct failure *failure)
{
    int error = 0;

    for (size_t i = 0; !error && i < definitions->count; i++)
        error = definitions->items[i].expression
                    ? add_metric(plan, &definitions->items[i], layout, failure)
                    : add_vendors(plan, definitions->items[i].name, layout, failure);
    return error;
}

static const struct reason *why_missing(const struct layout *layout, const char *name)
{
    for (size_t e = 0; e < layout->event_count; e++)
        if (!strcmp(layout->events[e].name, name) && layout->events[e].missing.text)
            return &layout->events[e].missing;
    return NULL;
}

static bool is_missing(const char *name, const void *layout)
{
    return why_missing(layout, name);
}

void metric_plan_note_missing(struct layout *layout, bool has_pmu)
{
    for (size_t i = 0; i < layout->metric_count; i++) {
        struct layout_metric *metric = &layout->metrics[i];
        const struct expression *lacking = NULL;
        bool can_be_had = false;

        for (size_t k = 0; !can_be_had && k < layout->kind_count; k++) {
            if (!metric->formulas[k])
                continue;
            lacking = expression_find(metric->formulas[k], is_missing, layout);
            can_be_had = !lacking;
        }
        if (lacking && !has_pmu)
            metric->missing = reason_copy(why_missing(layout, lacking->name));
        else if (lacking)
            metric->missing = reason_prefixed(why_missing(layout, lacking->name),
                                              "it needs %s, but ", lacking->name);
    }
}

static const char *spelling_of_time(const char *name)
{
    static const char *const times[] = {"duration_time", "user_time", "system_time"};

    for (size_t i = 0; i < ARRAY_SIZE(times); i++)
        if (!strcasecmp(name, times[i]))
            return times[i];
    return NULL;
}

bool metric_plan_is_time(const char *name)
{
    return spelling_of_time(name);
}

int metric_plan_add_time(const char *name, builtin_lookup builtin, struct layout *layout,
                         struct failure *failure)
{
    if (layout_find_metric(layout, name))
        return 0;
    struct layout_metric metric = {.name = memory_strdup(spelling_of_time(name)),
                                   .unit = memory_strdup("ns")};

    for (size_t k = 0; k < LAYOUT_MAX_KINDS; k++)
        metric.formulas[k] =
            expression_join(EXPRESSION_MULTIPLY, expression_number(NS_PER_S), builtin(name), NULL);
    return layout_add_metric(layout, &metric, failure);
}
