#include "metric/counts.h"

#include <math.h>
#include <string.h>

#include "base/duration.h"
#include "metric/scaling.h"

/* Far outside what any working core does, even in an emulator. */
#define PLAUSIBLE_NS_PER_EVENT (100 * NS_PER_US)
#define PLAUSIBLE_AFTER_NS (50 * NS_PER_MS)
#define PLAUSIBLE_IPC 32
#define PLAUSIBLE_AFTER_INSTRUCTIONS 1e6
#define PLAUSIBLE_AFTER_CYCLES 1e6

#define SLIGHT_GAP 0.001 /* of a counter's time; a value that lacks less gets no mark */

#define NO_COUNTER                                                                          \
    "the counter never ran while this did; it was taken, its CPU just came online, or the " \
    "kernel hid the switches"
#define FEW_TURNS "the rotating counter got too few turns while this ran"
#define NO_IPC "cycles and instructions aren't both counted"
#define NO_TOPDOWN "topdown isn't counted"

/* Counters being added up over the kinds of core. */
struct counter_sum {
    double number, variance, enabled_ns, running_ns;
    unsigned flags, measured;
    const char *gap; /* why a kind that the row ran on is left out */
};

bool measure_ran_on(const struct core_kind *kind, const struct row *row)
{
    for (size_t c = 0; c < kind->counter_count; c++) {
        const struct reading *reading = &row->readings[kind->first_reading + c];

        if (reading->enabled_ns || reading->count)
            return true;
    }
    return false;
}

/* Rotation is blind to the workload, so it can be scaled. A pinned counter's gap isn't. */
static double gap_of(const struct counter *counter, const struct reading *reading)
{
    return counter->rotates || reading->running_ns >= reading->enabled_ns
               ? 0
               : (double)(reading->enabled_ns - reading->running_ns) / (double)reading->enabled_ns;
}

double measure_gap(const struct layout *layout, const struct row *row)
{
    double gap = 0;

    for (const struct core_kind *kind = layout->kinds; kind < layout->kinds + layout->kind_count;
         kind++)
        for (size_t c = 0; c < kind->counter_count; c++)
            gap = fmax(gap, gap_of(&kind->counters[c], &row->readings[kind->first_reading + c]));
    return gap;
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
        sum->gap = !reading->enabled_ns ? MEASURE_NOT_READ
                   : counter->rotates   ? FEW_TURNS
                                        : NO_COUNTER;
        return;
    }
    if (counter->rotates && scaling_lacks_turns(row, reading)) {
        sum->gap = FEW_TURNS;
        return;
    }
    if (gap_of(counter, reading) >= SLIGHT_GAP)
        sum->flags |= FLAG_PARTIAL;
    if (counter->rotates && reading->running_ns < reading->enabled_ns) {
        sum->flags |= FLAG_SCALED;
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
        return value_absent(sum->gap ? sum->gap : MEASURE_NOT_READ);
    value.flags |= row->flags & (FLAG_ESTIMATED | FLAG_PARTIAL);
    if (sum->gap)
        value.flags |= FLAG_PARTIAL;
    if (sum->variance > 0)
        value.error = value.number > 0 ? 2 * sqrt(sum->variance) / value.number : 1;
    return value;
}

struct value measure_usage(const struct row *row, uint64_t amount)
{
    return (struct value){.number = (double)amount, .flags = row->flags & FLAG_PARTIAL};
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
        return value_absent(layout->events[event].missing.text);
    for (size_t k = 0; k < layout->kind_count; k++) {
        if (!measure_ran_on(&layout->kinds[k], row))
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
        sum.gap = MEASURE_OTHER_KIND;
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
        cycles->gap = instructions->gap = MEASURE_OTHER_KIND;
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
        if ((kind == ALL_KINDS || kind == (int)k) && measure_ran_on(&layout->kinds[k], row))
            sum_ipc_terms(&layout->kinds[k], row, &cycles, &instructions);
    if (!missing && !cycles.measured && !cycles.gap)
        missing = !row->usage.cpu_ns  ? MEASURE_NO_CYCLES
                  : kind == ALL_KINDS ? MEASURE_NOT_READ
                                      : MEASURE_OTHER_KIND;
    if (missing)
        return (struct ipc_terms){value_absent(missing), value_absent(missing), 1};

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
        return value_absent(MEASURE_NO_CYCLES);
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

    /* Time in a guest isn't known apart. */
    if (cycles->no_host)
        return 0;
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
    if (cycles > PLAUSIBLE_AFTER_CYCLES && instructions == 0)
        return true;
    uint64_t busy_ns = counted_ns(layout, row);

    return busy_ns >= PLAUSIBLE_AFTER_NS &&
           fmin(cycles, instructions) * PLAUSIBLE_NS_PER_EVENT < (double)busy_ns;
}

struct value measure_ipc(const struct layout *layout, const struct row *row, int kind)
{
    struct ipc_terms terms = measure_terms(layout, row, kind);
    struct value ipc = divide_terms(terms);

    if (kind == ALL_KINDS && implausible(layout, row, terms))
        ipc.flags |= FLAG_IMPLAUSIBLE;
    return ipc;
}
