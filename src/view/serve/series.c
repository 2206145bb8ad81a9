#include "view/serve/series.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"

#define EVERY_KIND LAYOUT_MAX_KINDS
/* Of the histogram of calls: powers of 2, which no bucket of the kernel's spans. */
#define SHORTEST_BOUND_NS (1ULL << 10)
#define LONGEST_BOUND_NS (1ULL << 34)
#define BOUND_FACTOR 4

static double number_of(struct value value)
{
    return value.missing ? NAN : value.number;
}

static double read_usage(const struct series *series, const struct measures *measures)
{
    double number = number_of(metric_value(series->metric, measures));

    return series->metric->unit == UNIT_NS ? number / NS_PER_S : number;
}

static double read_counter(const struct series *series, const struct measures *measures)
{
    return number_of(measure_counter(measures->layout, measures->row, series->kind, series->index));
}

/* IPC divides one by the other, so where both are counted they must cover the same time. */
static double read_ipc_term(const struct series *series, const struct measures *measures)
{
    const struct core_kind *kind = &measures->layout->kinds[series->kind];
    bool has_both = kind->cycles >= 0 && kind->instructions >= 0;

    if (has_both && measure_cycles(measures->layout, measures->row, series->kind).missing)
        return NAN;
    return read_counter(series, measures);
}

static double read_coverage(const struct series *series, const struct measures *measures)
{
    size_t first = measures->layout->kinds[series->kind].first_reading;
    const struct reading *reading = &measures->row->readings[first + series->index];

    return reading->enabled_ns ? (double)reading->running_ns / reading->enabled_ns : NAN;
}

/* A part is a ratio: this gives back what it was divided by. */
static double part_denominator(const struct series *series, const struct measures *measures)
{
    if (series->metric->part->family == TOPDOWN_SLOTS)
        return measures->kinds[series->kind].topdown.slots;
    if (series->metric->part->family == TOPDOWN_CPI_STACK)
        return number_of(measure_instructions(measures->layout, measures->row, series->kind));
    return measures->kinds[series->kind].topdown.cycles;
}

static double read_part(const struct series *series, const struct measures *measures)
{
    const struct metric *metric = series->metric;
    struct value part = measure_part(measures, series->kind, metric->part);

    if (part.flags & FLAG_INVALID)
        return NAN;
    return number_of(part) * part_denominator(series, measures);
}

static double read_flagged(const struct series *series, const struct measures *measures)
{
    bool flagged = measures->flags & flag_names[series->index].flag;

    return flagged ? (double)measures->row->usage.cpu_ns / NS_PER_S : NAN;
}

/* The result is valid until the next is added. */
static struct series *add(struct series_list *list, const char *name, const char *help, size_t kind)
{
    const struct layout *layout = list->table->layout;

    struct series *series = memory_append(list->all, list->count, list->capacity);

    *series =
        (struct series){.name = memory_printf("bpfpmu_%s%s", layout->region ? "region_" : "", name),
                        .help = memory_strdup(help),
                        .kind = kind};
    if (layout->region) {
        labels_add(&series->labels, "function", layout->region->name);
        labels_add(&series->labels, "binary", layout->region->binary);
    }
    if (kind != EVERY_KIND && layout->kind_count > 1)
        labels_add(&series->labels, "pmu", layout->kinds[kind].name);
    return series;
}

char *series_name_of_column(const struct metric *metric)
{
    bool is_time = metric->unit == UNIT_NS;
    int stem = strlen(metric->name) - (is_time ? strlen("_ns") : 0);

    return memory_printf("%.*s%s_total", stem, metric->name, is_time ? "_seconds" : "");
}

static void add_usage(struct series_list *list, const struct metric *metric)
{
    if (!(metric->traits & TRAIT_ADDITIVE))
        return;
    char *name = series_name_of_column(metric);
    struct series *series = add(list, name, metric->help, EVERY_KIND);

    series->read = read_usage;
    series->metric = metric;
    free(name);
}

static bool is_cycles(const struct layout *layout, size_t kind, size_t counter)
{
    return layout->kinds[kind].cycles == (int)counter;
}

static bool is_instructions(const struct layout *layout, size_t kind, size_t counter)
{
    return layout->kinds[kind].instructions == (int)counter;
}

static bool is_event(const struct layout *layout, size_t kind, size_t counter)
{
    return layout_has_event(layout, layout->kinds[kind].counters[counter].name);
}

static bool shows_coverage(const struct layout *layout, size_t kind, size_t counter)
{
    return layout->kinds[kind].counters[counter].rotates || is_event(layout, kind, counter);
}

static const struct counter_family {
    const char *name, *help;
    bool (*has)(const struct layout *layout, size_t kind, size_t counter);
    double (*read)(const struct series *series, const struct measures *measures);
} counter_families[] = {
    {"cycles_total", "CPU cycles", is_cycles, read_ipc_term},
    {"instructions_total", "instructions retired", is_instructions, read_ipc_term},
    {"events_total", "each event's count, scaled up where it shares the hardware", is_event,
     read_counter},
    {"coverage_ratio", "share of the time that an event was counted, when the row last ran",
     shows_coverage, read_coverage},
};

static void add_counters(struct series_list *list, const struct counter_family *family)
{
    const struct layout *layout = list->table->layout;

    for (size_t kind = 0; kind < layout->kind_count; kind++) {
        for (size_t i = 0; i < layout->kinds[kind].counter_count; i++) {
            const struct counter *counter = &layout->kinds[kind].counters[i];

            if (!family->has(layout, kind, i))
                continue;
            struct series *series = add(list, family->name, family->help, kind);

            series->read = family->read;
            series->is_gauge = family->read == read_coverage;
            series->rotates = counter->rotates;
            series->index = i;
            if (family->read != read_ipc_term)
                labels_add(&series->labels, "event", counter->name);
        }
    }
}

/* Each level has a name of its own, so that summing over the categories counts nothing twice. */
static const struct part_family {
    const char *stem, *unit, *help;
    const char *before_level, *after_level; /* the help of the deeper levels */
} part_families[TOPDOWN_FAMILIES] = {
    [TOPDOWN_SLOTS] = {"topdown", "slots", "issue slots, by what became of them",
                       "issue slots, at topdown", ""},
    [TOPDOWN_CPI_STACK] = {"cpi_stack", "cycles", "cycles, by part of the CPI stack", "cycles, at",
                           " of the CPI stack"},
    [TOPDOWN_STALLS] = {"stall", "cycles", "stalled cycles, in categories that may overlap",
                        "stalled cycles, at", ""},
};

static void add_part(struct series_list *list, const struct metric *metric)
{
    const struct part *part = metric->part;
    const struct part_family *family = &part_families[part->family];
    char name[64], help[64];

    if (part->parent)
        snprintf(name, sizeof(name), "%s_level%u_%s_total", family->stem, metric->level,
                 family->unit);
    else
        snprintf(name, sizeof(name), "%s_%s_total", family->stem, family->unit);
    snprintf(help, sizeof(help), "%s level %u%s", family->before_level, metric->level,
             family->after_level);
    struct series *series = add(list, name, part->parent ? help : family->help,
                                metric->kind == ALL_KINDS ? 0 : metric->kind);

    series->read = read_part;
    series->rotates = true;
    series->metric = metric;
    labels_add(&series->labels, "category", part->name);
    labels_add(&series->labels, "parent", part->parent ? part->parent->name : NULL);
}

/* Returns whether the run has any such part. */
static bool add_level(struct series_list *list, enum topdown_family family, unsigned level)
{
    const struct metric_table *table = list->table;
    size_t before = list->count;

    for (const struct metric *metric = table->metrics; metric < table->metrics + table->count;
         metric++)
        if (metric->part && metric->level == level && metric->part->family == family &&
            (table->layout->kind_count <= 1 || metric->kind != ALL_KINDS))
            add_part(list, metric);
    return list->count > before;
}

static void add_flag(struct series_list *list, size_t index)
{
    struct series *series = add(list, "flagged_cpu_seconds_total",
                                "CPU time whose counts were not exact, by why", EVERY_KIND);

    series->read = read_flagged;
    series->rotates = true;
    series->index = index;
    labels_add(&series->labels, "flag", flag_names[index].name);
}

/* `index` is the bound in nanoseconds, or 0 for none. */
static double read_calls_up_to(const struct series *series, const struct measures *measures)
{
    return (double)histogram_count_up_to(&row_call_lengths(measures->row, measures->layout)->ns,
                                         series->index ? (double)series->index : INFINITY);
}

static struct series *add_to_histogram(struct series_list *list, const char *name)
{
    struct series *series = add(list, name, "how long calls took", EVERY_KIND);

    series->histogram = "bpfpmu_region_call_seconds";
    series->read = read_calls_up_to;
    return series;
}

static void add_call_lengths(struct series_list *list)
{
    for (uint64_t ns = SHORTEST_BOUND_NS; ns <= LONGEST_BOUND_NS; ns *= BOUND_FACTOR) {
        struct series *bucket = add_to_histogram(list, "call_seconds_bucket");
        char *bound = memory_printf("%.12g", (double)ns / NS_PER_S);

        bucket->index = ns;
        labels_add(&bucket->labels, "le", bound);
        free(bound);
    }
    labels_add(&add_to_histogram(list, "call_seconds_bucket")->labels, "le", "+Inf");
    add_to_histogram(list, "call_seconds_count");
    struct series *sum = add_to_histogram(list, "call_seconds_sum");

    sum->read = read_usage;
    sum->metric = metric_find(list->table, "wall_ns");
}

struct series_list *series_list_new(const struct layout *layout)
{
    struct series_list *list = memory_new(1, sizeof(*list));

    list->table = metric_table_new(layout, KEY_CONTAINER);
    for (size_t i = 0; i < list->table->count; i++)
        add_usage(list, &list->table->metrics[i]);
    for (size_t i = 0; i < ARRAY_SIZE(counter_families); i++)
        add_counters(list, &counter_families[i]);
    for (enum topdown_family family = 0; family < TOPDOWN_FAMILIES; family++)
        for (unsigned level = 1; add_level(list, family, level);)
            level++;
    for (size_t i = 0; i < FLAG_COUNT; i++)
        add_flag(list, i);
    if (layout->region)
        add_call_lengths(list);
    return list;
}

void series_list_free(struct series_list *list)
{
    if (!list)
        return;
    for (size_t i = 0; i < list->count; i++) {
        free(list->all[i].name);
        free(list->all[i].help);
        labels_release(&list->all[i].labels);
    }
    free(list->all);
    metric_table_free(list->table);
    free(list);
}
