/* Metrics that are defined after the run, over what it recorded. */
#include "metric/formula.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

struct binding {
    const struct layout *layout;
    size_t kind;
    const struct expression *unknown;
    bool lacks_kind; /* it uses a metric that this kind of core doesn't have */
};

static struct expression *bind_leaf(const struct expression *leaf, void *context)
{
    struct binding *binding = context;
    const struct layout *layout = binding->layout;
    const struct layout_metric *metric = layout_find_metric(layout, leaf->name);
    const struct layout_event *event = NULL;
    struct expression *bound = NULL;

    for (size_t e = layout->event_count; e--;)
        if (!strcasecmp(layout->events[e].name, leaf->name))
            event = &layout->events[e];
    if (leaf->kind == EXPRESSION_HAS_EVENT)
        return expression_number(event && !event->missing.text);
    /* The user's own names hide the others. */
    if (leaf->kind == EXPRESSION_NAME && (!metric || metric->description || metric->unit))
        bound = event ? expression_leaf(EXPRESSION_NAME, event->name) : formula_builtin(leaf->name);
    if (!bound && metric && leaf->kind == EXPRESSION_NAME) {
        binding->lacks_kind = !metric->formulas[binding->kind];
        return expression_copy(metric->formulas[binding->kind]);
    }
    if (!bound)
        binding->unknown = leaf;
    return bound;
}

static int fail_unknown(const struct layout *layout, const struct definition *definition,
                        const struct expression *leaf, struct failure *failure)
{
    char *cause =
        memory_printf("the recording has no '%s'; it has cpu_ns, %s", leaf->name, FORMULA_DURATION);

    for (size_t e = 0; e < layout->event_count; e++)
        text_append(&cause, ", ", "%s", layout->events[e].name);
    int error = definition_fail(definition, leaf, cause, failure);

    free(cause);
    return error;
}

static int add_own(struct layout *layout, const struct definition *definition,
                   struct failure *failure)
{
    struct layout_metric metric = {.name = memory_strdup(definition->name)};
    int error = 0;

    for (size_t k = 0; !error && k < layout->kind_count; k++) {
        struct binding binding = {.layout = layout, .kind = k};

        metric.formulas[k] = expression_rewrite(definition->expression, bind_leaf, &binding);
        if (binding.unknown)
            error = fail_unknown(layout, definition, binding.unknown, failure);
        else if (!metric.formulas[k] && !binding.lacks_kind)
            error = fail_usage(failure, "the expression for %s gets too long", definition->name);
    }
    if (!error)
        return layout_add_metric(layout, &metric, failure);
    layout_metric_release(&metric);
    return error;
}

int formula_add_to_recorded(struct layout *layout, const struct definitions *definitions,
                            struct failure *failure)
{
    int error = 0;

    for (size_t i = 0; !error && definitions && i < definitions->count; i++) {
        const struct definition *definition = &definitions->items[i];

        if (definition->expression)
            error = add_own(layout, definition, failure);
        else if (!layout_find_metric(layout, definition->name))
            error = fail_usage(failure,
                               "the recording has no metric '%s'; give 'bpfpmu record' that -M, or "
                               "define it here as NAME=EXPRESSION over the recorded events",
                               definition->name);
    }
    return error;
}
