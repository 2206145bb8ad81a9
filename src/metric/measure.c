#include "metric/measure.h"

#include <math.h>
#include <string.h>

#include "base/duration.h"
#include "metric/scaling.h"

/* Far outside what any working core does, even in an emulator. */
#define PLAUSIBLE_NS_PER_EVENT (100 * NS_PER_US)
#define PLAUSIBLE_AFTER_NS (50 * NS_PER_MS)
#define PLAUSIBLE_IPC 32
#define PLAUSIBLE_AFTER_INSTRUCTIONS 1e6

#define NO_COUNTER "the counter never ran while this did; it was taken, or its CPU just came online"
#define FEW_TURNS "the rotating counter got too few turns while this ran"
#define NOT_READ "no counter was read while this ran"
#define OTHER_KIND "this didn't run on a kind of core that counts it"
#define NO_CYCLES "no cycles were counted"
#define NO_IPC "cycles and instructions aren't both counted"
#define NO_TOPDOWN "topdown isn't counted"
#define SEVERAL_KINDS "this ran on several kinds of core, and each has its own topdown"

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

/* Counters being added up over the kinds of core. */
struct counter_sum {
    double number, variance, enabled_ns, running_ns;
    unsigned flags, measured;
    const char *gap; /* why a kind that the row ran on is left out */
};

const char *measure_family_name(enum topdown_family family)
{
    return family == TOPDOWN_CPI_STACK ? "cpi_stack"
           : family == TOPDOWN_STALLS  ? "stalls"
                                       : "topdown";
}

static struct value absent(const char *reason)
{
    return (struct value){.missing = reason};
}

static bool ran_on(const struct core_kind *kind, const struct row *row)
{
    for (size_t c = 0; c < kind->counter_count; c++) {
        const struct reading *reading = &row->readings[kind->first_reading + c];

        if (reading->enabled_ns || reading->count)
            return true;
    }
    return false;
}

static void counter_sum_add(struct counter_sum *sum, const struct core_kind *kind, size_t index,
                            const struct row *row)
{
    const struct counter *counter = &kind->counters[index];
    const struct reading *reading = &row->readings[kind->first_reading + index];
    double factor = counter->scale;

    sum->enabled_ns += (double)reading->enabled_ns;
    sum->running_ns += (double)reading->running_ns;
    if (!reading->running_ns && (reading->enabled_ns || !reading->count)) {
        sum->gap = !reading->enabled_ns ? NOT_READ : counter->rotates ? FEW_TURNS : NO_COUNTER;
        return;
    }
    if (counter->rotates && scaling_lacks_turns(row, reading)) {
        sum->gap = FEW_TURNS;
        return;
    }
    if (reading->running_ns < reading->enabled_ns) {
        /* Rotation is blind to the workload, so it can be scaled. A pinned counter's gap isn't. */
        sum->flags |= counter->rotates ? FLAG_SCALED : FLAG_PARTIAL;
        if (counter->rotates)
            factor *= (double)reading->enabled_ns / (double)reading->running_ns;
    }
    double number = (double)reading->count * factor;

    /* Events come whole, unless sysfs gives them a unit such as joules. */
    sum->number += counter->scale >= 1 ? round(number) : number;
    sum->variance += reading->variance * factor * factor;
    if (reading->variance > 0)
        sum->flags |= FLAG_ESTIMATED;
    if (counter->rotates)
        sum->variance += scaling_variance(row, reading) * pow(fmax(number, factor), 2);
    sum->measured++;
}

static struct value counter_sum_value(const struct counter_sum *sum, const struct row *row)
{
    struct value value = {.number = sum->number, .flags = sum->flags};

    if (!sum->measured)
        return absent(sum->gap ? sum->gap : NOT_READ);
    value.flags |= row->flags & (FLAG_ESTIMATED | FLAG_PARTIAL);
    if (sum->gap)
        value.flags |= FLAG_PARTIAL;
    if (sum->variance > 0)
        value.error = value.number > 0 ? 2 * sqrt(sum->variance) / value.number : 1;
    return value;
}

struct value measure_cpu_time(const struct row *row)
{
    return (struct value){.number = (double)row->usage.cpu_ns,
                          .flags = row->type == ROW_TOTAL ? 0 : row->flags & FLAG_PARTIAL};
}

struct value measure_counter(const struct layout *layout, const struct row *row, size_t kind,
                             size_t counter)
{
    struct counter_sum sum = {0};

    counter_sum_add(&sum, &layout->kinds[kind], counter, row);
    return counter_sum_value(&sum, row);
}

int measure_find_counter(const struct core_kind *kind, const char *name)
{
    for (size_t c = 0; c < kind->counter_count; c++)
        if (!strcmp(kind->counters[c].name, name))
            return (int)c;
    return -1;
}

struct value measure_event(const struct layout *layout, const struct row *row, size_t event,
                           double *coverage)
{
    const char *name = layout->events[event].name;
    struct counter_sum sum = {0};
    bool ran = row->usage.cpu_ns, elsewhere = false;

    if (coverage)
        *coverage = 0;
    if (layout->events[event].missing.text)
        return absent(layout->events[event].missing.text);
    for (size_t k = 0; k < layout->kind_count; k++) {
        if (!ran_on(&layout->kinds[k], row))
            continue;
        int counter = measure_find_counter(&layout->kinds[k], name);

        ran = true;
        if (counter >= 0)
            counter_sum_add(&sum, &layout->kinds[k], counter, row);
        else
            elsewhere = true;
    }
    /* An event that names its PMU is whole without the other kinds. */
    if (elsewhere && !sum.gap && !(sum.measured && strchr(name, '/')))
        sum.gap = OTHER_KIND;
    if (!ran)
        sum.measured = 1; /* what didn't run counted exactly nothing */
    if (coverage && sum.measured)
        *coverage = sum.enabled_ns > sum.running_ns ? sum.running_ns / sum.enabled_ns : 1;
    return counter_sum_value(&sum, row);
}

bool measure_is_ipc_term(const struct layout *layout, size_t event)
{
    for (size_t k = 0; k < layout->kind_count; k++) {
        const struct core_kind *kind = &layout->kinds[k];
        int counter = measure_find_counter(kind, layout->events[event].name);

        if (counter >= 0 && (counter == kind->cycles || counter == kind->instructions))
            return true;
    }
    return false;
}

double measure_coverage(const struct layout *layout, const struct row *row)
{
    double coverage = 1;

    for (size_t i = 0; i < layout->reading_count; i++) {
        const struct reading *reading = &row->readings[i];

        if (reading->running_ns && reading->enabled_ns)
            coverage = fmin(coverage, (double)reading->running_ns / (double)reading->enabled_ns);
    }
    return coverage;
}

/* Adds a kind to both sums or to neither, so that their ratio compares like with like. */
static void sum_ipc_terms(const struct core_kind *kind, const struct row *row,
                          struct counter_sum *cycles, struct counter_sum *instructions)
{
    struct counter_sum more_cycles = *cycles, more_instructions = *instructions;

    if (kind->cycles < 0 || kind->instructions < 0) {
        cycles->gap = instructions->gap = OTHER_KIND;
        return;
    }
    counter_sum_add(&more_cycles, kind, kind->cycles, row);
    counter_sum_add(&more_instructions, kind, kind->instructions, row);
    if (more_cycles.measured != more_instructions.measured) {
        cycles->gap = instructions->gap =
            more_cycles.measured == cycles->measured ? more_cycles.gap : more_instructions.gap;
        return;
    }
    *cycles = more_cycles;
    *instructions = more_instructions;
}

const char *measure_ipc_missing(const struct layout *layout)
{
    for (size_t k = 0; k < layout->kind_count; k++)
        if (layout->kinds[k].cycles >= 0 && layout->kinds[k].instructions >= 0)
            return NULL;
    return layout->ipc_missing.text ? layout->ipc_missing.text : NO_IPC;
}

const char *measure_topdown_missing(const struct layout *layout)
{
    for (size_t k = 0; k < layout->kind_count; k++)
        if (*layout->kinds[k].topdown.method)
            return NULL;
    return layout->topdown_missing.text ? layout->topdown_missing.text : NO_TOPDOWN;
}

const char *measure_split_missing(const struct row *row)
{
    const struct usage *usage = &row->usage;

    return usage->cpu_ns && !usage->user_ns && !usage->system_ns ? "known only per task" : NULL;
}

struct ipc_terms {
    struct value cycles, instructions;
    double time_ratio; /* for which cycles and instructions were counted, if one of them stopped */
};

static struct ipc_terms measure_terms(const struct layout *layout, const struct row *row, int kind)
{
    struct counter_sum cycles = {0}, instructions = {0};
    const char *missing = measure_ipc_missing(layout);

    for (size_t k = 0; !missing && k < layout->kind_count; k++)
        if ((kind == ALL_KINDS || kind == (int)k) && ran_on(&layout->kinds[k], row))
            sum_ipc_terms(&layout->kinds[k], row, &cycles, &instructions);
    if (!missing && !cycles.measured && !cycles.gap)
        missing = !row->usage.cpu_ns ? NO_CYCLES : kind == ALL_KINDS ? NOT_READ : OTHER_KIND;
    if (missing)
        return (struct ipc_terms){absent(missing), absent(missing), 1};

    bool stopped =
        ((cycles.flags | instructions.flags) & (FLAG_PARTIAL | FLAG_SCALED)) == FLAG_PARTIAL;

    return (struct ipc_terms){counter_sum_value(&cycles, row),
                              counter_sum_value(&instructions, row),
                              stopped ? cycles.running_ns / instructions.running_ns : 1};
}

struct value measure_cycles(const struct layout *layout, const struct row *row, int kind)
{
    return measure_terms(layout, row, kind).cycles;
}

struct value measure_instructions(const struct layout *layout, const struct row *row, int kind)
{
    return measure_terms(layout, row, kind).instructions;
}

static struct value divide_terms(struct ipc_terms terms)
{
    if (terms.cycles.missing)
        return terms.cycles;
    if (!(terms.cycles.number > 0))
        return absent(NO_CYCLES);
    unsigned flags = terms.cycles.flags | terms.instructions.flags;

    /* The errors of two estimates mostly cancel, so taking them as independent is on the safe side.
     * Those of counters that take turns can add up, as one sees what the other misses. */
    return (struct value){
        .number = terms.instructions.number * terms.time_ratio / terms.cycles.number,
        .flags = flags,
        .error = flags & FLAG_SCALED ? terms.cycles.error + terms.instructions.error
                                     : hypot(terms.cycles.error, terms.instructions.error)};
}

/* The time in which the row's cycles should have been counted. */
static uint64_t counted_ns(const struct layout *layout, const struct row *row)
{
    const struct core_kind *kind = layout->kinds;

    while (kind->cycles < 0)
        kind++;

    const struct counter *cycles = &kind->counters[kind->cycles];

    return cycles->no_user == cycles->no_kernel ? row->usage.cpu_ns
           : cycles->no_kernel                  ? row->usage.user_ns
                                                : row->usage.system_ns;
}

static bool implausible(const struct layout *layout, const struct row *row, struct ipc_terms terms)
{
    double cycles = terms.cycles.number, instructions = terms.instructions.number;

    /* A halted core counts nothing, and a partial row has its own explanation. */
    if (terms.cycles.missing || row->type == ROW_IDLE || row->type == ROW_UNATTRIBUTED ||
        ((terms.cycles.flags | terms.instructions.flags) & FLAG_PARTIAL))
        return false;
    if (instructions > PLAUSIBLE_AFTER_INSTRUCTIONS && instructions > cycles * PLAUSIBLE_IPC)
        return true;
    uint64_t busy_ns = counted_ns(layout, row);

    return busy_ns >= PLAUSIBLE_AFTER_NS &&
           fmin(cycles, instructions) * PLAUSIBLE_NS_PER_EVENT < (double)busy_ns;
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

    for (size_t c = 0; c < kind->counter_count; c++) {
        bool is_event = false;

        for (size_t e = 0; e < layout->event_count; e++)
            is_event |= !strcmp(layout->events[e].name, kind->counters[c].name);
        if (!is_event)
            worst = fmax(worst, values[c].error);
    }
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
        const struct topdown_part *part = &measures->topdown.parts[i];
        const struct topdown_part *low = topdown_find(&lower, part->name) ?: part;
        const struct topdown_part *high = topdown_find(&higher, part->name) ?: part;

        measures->margins[i] +=
            fmax(fabs(low->value - part->value), fabs(high->value - part->value));
    }
}

/* Returns the largest, as a share of the whole. */
static double fill_margins(struct kind_measures *measures, const struct core_kind *kind,
                           struct value *values)
{
    const struct topdown *topdown = &measures->topdown;
    double largest = 0, whole = 0;

    for (size_t c = 0; c < kind->counter_count; c++)
        if (values[c].error > 0)
            add_margins(measures, kind, values, c);
    for (size_t i = 0; i < topdown->part_count; i++) {
        largest = fmax(largest, measures->margins[i]);
        whole += topdown->parts[i].parent ? 0 : topdown->parts[i].value;
    }
    /* A part that was clamped to 0 doesn't move with any one input, but can with several. */
    for (size_t i = 0; i < topdown->part_count; i++)
        if (topdown->parts[i].value == 0)
            measures->margins[i] = largest;
    return topdown->parts[0].family == TOPDOWN_CPI_STACK && whole > 0 ? largest / whole : largest;
}

/* What a pinned count is multiplied by to cover the time that cycles do. The two differ where one
 * stopped and the other went on, and a remainder would then take the missing slots. */
static double factor_to_match_cycles(const struct core_kind *kind, const struct row *row,
                                     size_t counter)
{
    const struct reading *readings = &row->readings[kind->first_reading];

    if (kind->cycles < 0 || kind->counters[kind->cycles].rotates ||
        kind->counters[counter].rotates || !readings[counter].running_ns)
        return 1;
    return (double)readings[kind->cycles].running_ns / (double)readings[counter].running_ns;
}

/* Returns the flags of all the kind's counters. */
static unsigned measure_kind(struct kind_measures *measures, const struct layout *layout,
                             const struct row *row, size_t index)
{
    const struct core_kind *kind = &layout->kinds[index];
    const char *missing = measure_topdown_missing(layout);
    struct value values[LAYOUT_MAX_COUNTERS] = {0};
    unsigned flags = 0;

    measures->ran = ran_on(kind, row);
    measures->ipc = divide_terms(measure_terms(layout, row, (int)index));
    for (size_t c = 0; c < kind->counter_count; c++) {
        values[c] = measure_counter(layout, row, index, c);
        values[c].number *= factor_to_match_cycles(kind, row, c);
        flags |= values[c].flags;
    }
    if (missing || !measures->ran || !*kind->topdown.method) {
        measures->topdown.missing = missing ? missing : OTHER_KIND;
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
        measures->topdown_error = fill_margins(measures, kind, values);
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
        missing = measures->row->usage.cpu_ns ? NOT_READ : NO_CYCLES;
    measures->topdown_missing = missing ? missing : only->topdown.missing;
    measures->topdown = measures->topdown_missing ? NULL : only;
}

void measure_row(struct measures *measures, const struct layout *layout, const struct row *row,
                 uint64_t interval_ns)
{
    struct ipc_terms terms = measure_terms(layout, row, ALL_KINDS);
    unsigned doubt = implausible(layout, row, terms) ? FLAG_IMPLAUSIBLE : 0;

    *measures = (struct measures){
        .layout = layout, .row = row, .interval_ns = interval_ns, .ipc = divide_terms(terms)};
    measures->ipc.flags |= doubt;
    measures->flags = row->flags | measures->ipc.flags;
    for (size_t k = 0; k < layout->kind_count; k++) {
        measures->flags |= measure_kind(&measures->kinds[k], layout, row, k);
        measures->kinds[k].ipc.flags |= doubt;
        measures->kinds[k].topdown_flags |= doubt;
    }
    for (size_t e = 0; layout->kind_count > 1 && e < layout->event_count; e++)
        measures->flags |= measure_event(layout, row, e, NULL).flags;
    choose_topdown(measures);
}

struct value measure_part(const struct measures *measures, int kind, enum topdown_family family,
                          const char *name)
{
    const struct kind_measures *of = kind == ALL_KINDS ? measures->topdown : &measures->kinds[kind];

    if (kind == ALL_KINDS && !of)
        return absent(measures->topdown_missing);
    if (of->topdown.missing)
        return absent(of->topdown.missing);
    for (size_t i = 0; i < of->topdown.part_count; i++) {
        const struct topdown_part *part = &of->topdown.parts[i];

        if (part->family != family || strcmp(part->name, name) != 0)
            continue;
        struct value value = {.number = part->value,
                              .flags = of->topdown_flags,
                              .error = of->topdown_error,
                              .margin = of->margins[i]};

        if (value.flags & FLAG_SCALED)
            value.error = value.number != 0 ? value.margin / fabs(value.number) : value.margin > 0;
        return value;
    }
    return absent(MEASURE_NO_PART);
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

        if (value.flags & flag)
            error = fmax(error, value.error);
    }
    for (size_t k = 0; k < layout->kind_count; k++)
        if (measures->kinds[k].topdown_flags & flag & FLAG_SCALED)
            error = fmax(error, measures->kinds[k].topdown_error);
    return error;
}
