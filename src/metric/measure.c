#include "metric/measure.h"

#include <math.h>

#include "metric/formula.h"
#include "metric/scaling.h"

#define SEVERAL_KINDS "this ran on several kinds of core, and each has its own topdown"
#define LOST_PART "its event had too few turns while this ran, or its counter stood still"

const struct flag_name flag_names[FLAG_COUNT] = {
    {FLAG_INVALID, '!', "invalid", "the counts contradict each other"},
    {FLAG_IMPLAUSIBLE, '?', "implausible", "no working core counts like this; distrust the PMU"},
    {FLAG_PARTIAL, '+', "partial", "a part of the run wasn't counted here"},
    {FLAG_ESTIMATED, '~', "estimated", "from a sample of the switches; see --accuracy"},
    {FLAG_SCALED, '*', "scaled", "counted for a part of the time, and scaled up"},
};

const struct flag_name *measure_gravest_flag(unsigned flags)
{
    for (size_t i = 0; i < FLAG_COUNT; i++)
        if (flags & flag_names[i].flag)
            return &flag_names[i];
    return NULL;
}

/* Runs the formulas on the counters that have none of the flags in `without`. */
static void compute_topdown(const struct core_kind *kind, const struct value *values,
                            unsigned without, struct topdown *topdown)
{
    struct topdown_input inputs[LAYOUT_MAX_COUNTERS];

    for (size_t c = 0; c < kind->counter_count; c++)
        inputs[c] = (struct topdown_input){
            kind->counters[c].name,
            values[c].missing || values[c].flags & without ? NAN : values[c].number};
    topdown_compute(&kind->topdown, inputs, kind->counter_count, topdown);
}

/* Whether the result changes without the counters that have `flag`: an unrelated event that
 * rotates mustn't mark a topdown whose own counters are pinned. */
static bool topdown_rests_on(const struct core_kind *kind, const struct value *values,
                             unsigned flag, const struct topdown *topdown)
{
    struct topdown rest;

    compute_topdown(kind, values, flag, &rest);
    if (rest.missing || rest.part_count != topdown->part_count)
        return true;
    for (size_t i = 0; i < rest.part_count; i++)
        if (rest.parts[i].value != topdown->parts[i].value)
            return true;
    return false;
}

/* The worst error of a hardware input, with that of the cycles which it is divided by. */
static double topdown_error(const struct layout *layout, const struct core_kind *kind,
                            const struct value *values)
{
    double base = kind->cycles < 0 ? 0 : values[kind->cycles].error, worst = base;

    for (size_t c = 0; c < kind->counter_count; c++)
        if (!layout_has_event(layout, kind->counters[c].name))
            worst = fmax(worst, values[c].error);
    return hypot(base, worst);
}

/* Adds to each part's margin how far it moves when one input is wrong by its error. They are added
 * in full, because the inputs of a group err together, and against those of the others. */
static void add_margins(struct kind_measures *measures, const struct core_kind *kind,
                        struct value *values, size_t input)
{
    const struct value given = values[input];
    struct topdown lower, higher;

    values[input].number = given.number / (1 + given.error);
    compute_topdown(kind, values, 0, &lower);
    values[input].number = given.number * (1 + given.error);
    compute_topdown(kind, values, 0, &higher);
    values[input] = given;
    for (size_t i = 0; i < measures->topdown.part_count; i++) {
        const struct part_value *part = &measures->topdown.parts[i];
        const struct part_value *low = topdown_find(&lower, part->part->name) ?: part;
        const struct part_value *high = topdown_find(&higher, part->part->name) ?: part;

        measures->margins[i] +=
            fmax(fabs(low->value - part->value), fabs(high->value - part->value));
    }
}

/* Returns the largest, as a share of the whole. */
static double fill_margins(struct kind_measures *measures, const struct core_kind *kind,
                           const struct row *row, struct value *values)
{
    const struct topdown *topdown = &measures->topdown;
    double largest = 0, sum = topdown_sum(topdown);
    double whole = topdown->family == TOPDOWN_CPI_STACK && sum > 0 ? sum : 1;
    /* One turn of unlike code, such as a task's start, can be mostly a part that is otherwise tiny.
     * Only some groups see that turn. */
    double least = whole / 2 / scaling_turns(row, row->usage.cpu_ns);

    for (size_t c = 0; c < kind->counter_count; c++)
        if (values[c].error > 0)
            add_margins(measures, kind, values, c);
    for (size_t i = 0; i < topdown->part_count; i++) {
        if (measures->margins[i] > 0)
            measures->margins[i] = fmax(measures->margins[i], least);
        largest = fmax(largest, measures->margins[i]);
    }
    /* A part that was clamped to 0 doesn't move with any one input, but can with several. */
    for (size_t i = 0; i < topdown->part_count; i++)
        if (topdown->parts[i].value == 0)
            measures->margins[i] = largest;
    return largest / whole;
}

/* What a count is multiplied by to cover the time that pinned cycles do. The two differ where one
 * stopped and the other went on, and a remainder would then take the missing slots. A rotating
 * count has been scaled up to all of the time, the gaps of the cycles included. */
static double factor_to_match_cycles(const struct core_kind *kind, const struct row *row,
                                     size_t counter)
{
    const struct reading *readings = &row->readings[kind->first_reading];

    if (kind->cycles < 0 || kind->counters[kind->cycles].rotates || !readings[counter].running_ns)
        return 1;
    const struct reading *cycles = &readings[kind->cycles];
    uint64_t covered_ns =
        kind->counters[counter].rotates ? cycles->enabled_ns : readings[counter].running_ns;

    return covered_ns ? (double)cycles->running_ns / (double)covered_ns : 1;
}

/* Returns the flags of all the kind's counters. */
static unsigned measure_kind(struct kind_measures *measures, const struct layout *layout,
                             const struct row *row, size_t index)
{
    const struct core_kind *kind = &layout->kinds[index];
    const char *missing = measure_topdown_missing(layout);
    struct value values[LAYOUT_MAX_COUNTERS] = {0};
    unsigned flags = 0;

    measures->ran = measure_ran_on(kind, row);
    measures->ipc = measure_ipc(layout, row, (int)index);
    for (size_t c = 0; c < kind->counter_count; c++) {
        values[c] = measure_counter(layout, row, index, c);
        values[c].number *= factor_to_match_cycles(kind, row, c);
        flags |= values[c].flags;
    }
    if (missing || !measures->ran || !*kind->topdown.method) {
        measures->topdown.missing = missing ? missing : MEASURE_OTHER_KIND;
        return flags;
    }
    compute_topdown(kind, values, 0, &measures->topdown);
    if (measures->topdown.missing)
        return flags;
    for (size_t i = 0; i < FLAG_COUNT; i++)
        if ((flags & flag_names[i].flag) &&
            topdown_rests_on(kind, values, flag_names[i].flag, &measures->topdown))
            measures->topdown_flags |= flag_names[i].flag;
    if (measures->topdown_flags & FLAG_SCALED)
        measures->topdown_error = fill_margins(measures, kind, row, values);
    else if (measures->topdown_flags & FLAG_ESTIMATED)
        measures->topdown_error = topdown_error(layout, kind, values);
    if (measures->topdown.invalid)
        measures->topdown_flags |= FLAG_INVALID;
    return flags | measures->topdown_flags;
}

static void choose_topdown(struct measures *measures)
{
    const struct kind_measures *only = NULL;
    const char *missing = measure_topdown_missing(measures->layout);

    for (size_t k = 0; !missing && k < measures->layout->kind_count; k++) {
        if (!measures->kinds[k].ran)
            continue;
        if (only)
            missing = SEVERAL_KINDS;
        only = &measures->kinds[k];
    }
    if (!missing && !only)
        missing = measures->row->usage.cpu_ns ? MEASURE_NOT_READ : MEASURE_NO_CYCLES;
    measures->topdown_missing = missing ? missing : only->topdown.missing;
    measures->topdown = measures->topdown_missing ? NULL : only;
}

void measure_row(struct measures *measures, const struct layout *layout, const struct row *row,
                 uint64_t interval_ns)
{
    struct value ipc = measure_ipc(layout, row, ALL_KINDS);
    unsigned doubt = ipc.flags & FLAG_IMPLAUSIBLE;

    *measures =
        (struct measures){.layout = layout, .row = row, .interval_ns = interval_ns, .ipc = ipc};
    measures->flags = row->flags | measures->ipc.flags;
    for (size_t k = 0; k < layout->kind_count; k++) {
        measures->flags |= measure_kind(&measures->kinds[k], layout, row, k);
        measures->kinds[k].ipc.flags |= doubt;
        measures->kinds[k].topdown_flags |= doubt;
    }
    for (size_t e = 0; layout->kind_count > 1 && e < layout->event_count; e++)
        if (!layout->events[e].implied)
            measures->flags |= measure_event(layout, row, e, NULL).flags;
    choose_topdown(measures);
}

struct value measure_part(const struct measures *measures, int kind, const struct part *part)
{
    const struct kind_measures *of = kind == ALL_KINDS ? measures->topdown : &measures->kinds[kind];

    if (kind == ALL_KINDS && !of)
        return value_absent(measures->topdown_missing);
    if (of->topdown.missing)
        return value_absent(of->topdown.missing);
    for (size_t i = 0; i < of->topdown.part_count; i++) {
        if (of->topdown.parts[i].part != part)
            continue;
        struct value value = {.number = of->topdown.parts[i].value,
                              .flags = of->topdown_flags,
                              .error = of->topdown_error,
                              .margin = of->margins[i]};

        if (value.flags & FLAG_SCALED)
            value.error = value.number != 0 ? value.margin / fabs(value.number) : value.margin > 0;
        return value;
    }
    return value_absent(of->topdown.lost[part - part_tree] ? LOST_PART : MEASURE_NO_PART);
}

unsigned measure_strict_flags(const struct measures *measures)
{
    return measures->flags | (measure_gap(measures->layout, measures->row) > 0 ? FLAG_PARTIAL : 0);
}

bool measure_has_error(struct value value)
{
    return value.flags & FLAG_ESTIMATED || value.error > 0;
}

double measure_worst_error(const struct measures *measures, unsigned flag)
{
    const struct layout *layout = measures->layout;
    double error = measures->ipc.flags & flag ? measures->ipc.error : 0;

    for (size_t e = 0; e < layout->event_count; e++) {
        struct value value = measure_event(layout, measures->row, e, NULL);

        if (value.flags & flag && !layout->events[e].implied)
            error = fmax(error, value.error);
    }
    for (size_t i = 0; i < layout->metric_count; i++) {
        struct value value = formula_value(&layout->metrics[i], measures);

        /* A part's is a share of the whole, as for the built-in ones. */
        if (value.flags & flag)
            error = fmax(error, value.error * (layout->metrics[i].parent ? fabs(value.number) : 1));
    }
    for (size_t k = 0; k < layout->kind_count; k++)
        if (measures->kinds[k].topdown_flags & flag & FLAG_SCALED)
            error = fmax(error, measures->kinds[k].topdown_error);
    return error;
}

const struct kind_measures *measure_busiest_kind(const struct measures *measures)
{
    const struct kind_measures *busiest = measures->kinds;

    for (size_t k = 1; k < measures->layout->kind_count; k++)
        if (measures->kinds[k].topdown.cycles > busiest->topdown.cycles)
            busiest = &measures->kinds[k];
    return busiest;
}
