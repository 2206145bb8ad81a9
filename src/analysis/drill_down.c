#include "analysis/drill_down.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "metric/formula.h"

/* A smaller built-in part isn't worth another run. */
#define MIN_SHARE 0.1

static const struct part_value *largest_built_in(const struct topdown *topdown,
                                                 const struct part *parent)
{
    const struct part_value *largest = NULL;

    for (size_t i = 0; i < topdown->part_count; i++) {
        const struct part_value *part = &topdown->parts[i];

        if (part->part->family == TOPDOWN_SLOTS && part->part->parent == parent &&
            (parent || !part->part->is_rare) && (!largest || part->value > largest->value))
            largest = part;
    }
    return largest;
}

/* On a hybrid CPU, of the kind of core that the row spent most cycles on. */
static struct drill_step last_built_in(const struct measures *measures)
{
    const struct topdown *topdown = &measure_busiest_kind(measures)->topdown;
    const struct part_value *first = topdown->invalid ? NULL : largest_built_in(topdown, NULL);
    const struct part_value *second = first ? largest_built_in(topdown, first->part) : NULL;
    const struct part_value *last = second ?: first;

    return last ? (struct drill_step){last->part->name, part_level(last->part), last->value, NULL}
                : (struct drill_step){0};
}

/* A part that may as well be 0 isn't a finding. */
static struct drill_step largest_deep(const struct measures *measures, const char *parent)
{
    const struct layout *layout = measures->layout;
    struct drill_step largest = {0};

    for (size_t i = 0; parent && i < layout->metric_count; i++) {
        const struct layout_metric *part = &layout->metrics[i];

        if (part->missing.text || !text_equal(part->parent, parent))
            continue;
        struct value value = formula_value(part, measures);

        if (!value.missing && !(value.flags & FLAGS_UNTRUSTED) && value.error < 1 &&
            value.number > fmax(largest.share, part->threshold))
            largest = (struct drill_step){part->name, part->level, value.number, part};
    }
    return largest;
}

struct drill_step drill_down(const struct measures *measures)
{
    struct drill_step step = last_built_in(measures);

    for (;;) {
        struct drill_step child = largest_deep(measures, step.part);

        if (child.level <= step.level)
            return step;
        step = child;
    }
}

static bool is_split(const struct layout *layout, const char *part)
{
    for (size_t i = 0; i < layout->metric_count; i++)
        if (layout->metrics[i].parent && (!part || !strcmp(layout->metrics[i].parent, part)))
            return true;
    return false;
}

char *drill_down_advice(const struct measures *measures)
{
    if (!is_split(measures->layout, NULL))
        return NULL;
    struct drill_step step = drill_down(measures);
    bool can_go_deeper =
        (!step.deep || step.deep->has_children) && !is_split(measures->layout, step.part);

    if (!step.deep && !(can_go_deeper && step.share >= MIN_SHARE))
        return NULL;
    char *advice = memory_printf("%s is the largest part at level %u, with about %.0f%%", step.part,
                                 step.level, 100 * step.share);

    if (step.deep && step.deep->sample_event) {
        text_append(&advice, "; ", "find its code with 'bpfpmu record --sample %s",
                    step.deep->sample_event);
        if (measures->row->who.pid && !measures->layout->target_is_command)
            text_append(&advice, " ", "-p %d'", measures->row->who.pid);
        else
            text_append(&advice, "", "%s'",
                        measures->layout->target_is_command ? " -- COMMAND" : "");
    }
    if (can_go_deeper)
        text_append(&advice, "; ", "split it with --td-part %s", step.part);
    return advice;
}
