#include "metric/formula.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "metric/columns.h"

#define SEVERAL_KINDS "this ran on several kinds of core, whose formulas differ"
#define SHARE_TOLERANCE 0.05
#define NO_RESULT "its formula divides by zero here"

struct input {
    const char *name;
    struct value value;
};

struct evaluation {
    const struct measures *measures;
    struct input *inputs; /* those that the branches taken have needed */
    size_t count, capacity;
};

const struct metric *formula_column(const char *name)
{
    for (const struct metric *metric = plain_metrics; metric->name; metric++)
        if (metric->traits & TRAIT_ADDITIVE && !strcasecmp(metric->name, name))
            return metric;
    return NULL;
}

struct expression *formula_builtin(const char *name)
{
    const char *in_ns = !strcasecmp(name, "user_time")     ? "user_ns"
                        : !strcasecmp(name, "system_time") ? "system_ns"
                                                           : NULL;

    if (in_ns)
        return expression_join(EXPRESSION_DIVIDE, expression_leaf(EXPRESSION_NAME, in_ns),
                               expression_number(NS_PER_S), NULL);
    if (!strcasecmp(name, FORMULA_DURATION))
        return expression_leaf(EXPRESSION_NAME, FORMULA_DURATION);
    return formula_column(name) ? expression_leaf(EXPRESSION_NAME, formula_column(name)->name)
                                : NULL;
}

static struct value read_input(const struct measures *measures, const char *name)
{
    const struct layout *layout = measures->layout;

    for (size_t e = 0; e < layout->event_count; e++) {
        if (strcmp(layout->events[e].name, name) != 0)
            continue;
        struct metric event = metric_for_event(layout, e);

        return metric_value(&event, measures);
    }
    if (!strcmp(name, FORMULA_DURATION))
        return (struct value){.number = (double)measures->interval_ns / NS_PER_S};
    return formula_column(name) ? metric_value(formula_column(name), measures)
                                : value_absent("its formula names something that wasn't counted");
}

static double look_up(const char *name, void *context)
{
    struct evaluation *run = context;
    size_t i = 0;

    while (i < run->count && strcmp(run->inputs[i].name, name) != 0)
        i++;
    if (i == run->count)
        *memory_append(run->inputs, run->count, run->capacity) =
            (struct input){name, read_input(run->measures, name)};
    return run->inputs[i].value.missing ? NAN : run->inputs[i].value.number;
}

/* How far the result moves when one input is wrong by its error. */
static double margin_from(struct evaluation *run, size_t index, const struct expression *formula,
                          double result)
{
    const struct value given = run->inputs[index].value;
    /* A count of 0 has no relative error, but may have missed an event. */
    double bounds[] = {given.number / (1 + given.error),
                       given.number != 0 ? given.number * (1 + given.error) : 1};
    double margin = 0;

    for (size_t i = 0; i < ARRAY_SIZE(bounds); i++) {
        run->inputs[index].value.number = bounds[i];
        margin = fmax(margin, fabs(expression_evaluate(formula, look_up, run) - result));
    }
    run->inputs[index].value = given;
    return margin;
}

/* Margins are added in full, as the counts of one turn err together. */
static struct value evaluate(struct evaluation *run, const struct expression *formula)
{
    struct value value = {.number = expression_evaluate(formula, look_up, run)};
    size_t needed = run->count;
    double margin = 0;

    for (size_t i = 0; i < needed; i++)
        if (run->inputs[i].value.missing)
            return run->inputs[i].value;
    if (!isfinite(value.number))
        return value_absent(NO_RESULT);
    for (size_t i = 0; i < needed; i++) {
        value.flags |= run->inputs[i].value.flags;
        if (run->inputs[i].value.error > 0)
            margin += margin_from(run, i, formula, value.number);
    }
    if (value.number != 0)
        value.error = margin / fabs(value.number);
    else
        value.error = value.flags & (FLAG_SCALED | FLAG_ESTIMATED) ? 1 : 0;
    return value;
}

/* A part that is found by subtraction can come out a little outside its range. */
static struct value as_share(struct value value)
{
    double margin = value.error * fabs(value.number), share = fmin(fmax(value.number, 0), 1);

    if (fabs(value.number - share) > SHARE_TOLERANCE + margin) {
        value.flags |= FLAG_INVALID;
    } else if (share != value.number) {
        value.number = share;
        value.error = share > 0 ? margin : margin > 0;
    }
    return value;
}

const struct expression *formula_of_all_kinds(const struct layout *layout,
                                              const struct layout_metric *metric)
{
    for (size_t k = 1; k < layout->kind_count; k++)
        if (!expression_equal(metric->formulas[0], metric->formulas[k]))
            return NULL;
    return metric->formulas[0];
}

struct value formula_value(const struct layout_metric *metric, const struct measures *measures)
{
    const struct expression *formula = formula_of_all_kinds(measures->layout, metric);
    struct evaluation run = {.measures = measures};
    size_t kinds_run = 0;

    for (size_t k = 0, by_kind = !formula; by_kind && k < measures->layout->kind_count; k++) {
        if (measures->kinds[k].ran) {
            formula = metric->formulas[k];
            kinds_run++;
        }
    }
    if (!formula || kinds_run > 1)
        return value_absent(kinds_run > 1 ? SEVERAL_KINDS : MEASURE_OTHER_KIND);
    struct value value = evaluate(&run, formula);

    free(run.inputs);
    return metric->parent && !value.missing ? as_share(value) : value;
}
