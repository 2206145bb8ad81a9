#include "analysis/runs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

const char *series_label(const struct run_values *series)
{
    return series->label ?: series->name;
}

/* Of the topdown parts that are missing, only those that any CPU might have are worth a mention. */
static bool is_minor(const struct metric *metric)
{
    if (metric->group == GROUP_TOPDOWN)
        return metric->missing && (metric->level > 1 || metric->part->is_rare);
    if (metric->group == GROUP_EVENT)
        return metric->priority >= METRIC_OPTIONAL;
    return metric->group == GROUP_USAGE && !(metric->traits & TRAIT_MAIN);
}

struct runs *runs_new(const struct layout *layout)
{
    struct metric_table *table = metric_table_new(layout, 0);
    struct runs *runs = memory_new(1, sizeof(*runs));

    runs->series = memory_new(table->count + 1, sizeof(*runs->series));
    runs->series[runs->series_count++] = (struct run_values){memory_strdup("elapsed_ns"), UNIT_NS,
                                                             .label = "time", .group = GROUP_USAGE};
    for (const struct metric *metric = table->metrics; metric < table->metrics + table->count;
         metric++) {
        if (metric->group != GROUP_IDENTITY)
            runs->series[runs->series_count++] = (struct run_values){
                .name = memory_strdup(metric->name),
                .label = metric->label,
                .unit = metric->unit,
                .group = metric->group,
                .minor = is_minor(metric),
                .missing = memory_strdup(metric->missing),
            };
    }
    metric_table_free(table);
    return runs;
}

void runs_free(struct runs *runs)
{
    if (!runs)
        return;
    for (size_t i = 0; i < runs->series_count; i++) {
        free(runs->series[i].name);
        free(runs->series[i].values);
        free(runs->series[i].missing);
    }
    free(runs->series);
    free(runs);
}

static void append(struct run_values *series, size_t run, struct value value)
{
    /* Too low by an unknown amount, it would pass for a change. */
    if (value.flags & FLAG_PARTIAL && !value.missing)
        value = (struct value){.missing = "runs that were counted only in part are left out"};
    series->values = memory_resize(series->values, run + 1, sizeof(*series->values));
    series->values[run] = value.missing ? NAN : value.number;
    series->flags |= value.flags;
    if (!series->missing)
        series->missing = memory_strdup(value.missing);
}

void runs_add(struct runs *runs, const struct snapshot *run, uint64_t elapsed_ns)
{
    static const struct value gone = {.missing = "its counters were taken during the runs"};
    struct metric_table *table = metric_table_new(run->layout, 0);
    struct measures measures;

    measure_row(&measures, run->layout, run->total, elapsed_ns);
    append(&runs->series[RUNS_ELAPSED], runs->count, (struct value){.number = (double)elapsed_ns});
    for (size_t i = RUNS_ELAPSED + 1; i < runs->series_count; i++) {
        const struct metric *metric = metric_find(table, runs->series[i].name);

        append(&runs->series[i], runs->count, metric ? metric_value(metric, &measures) : gone);
    }
    runs->count++;
    losses_add(&runs->lost, &run->lost);
    cost_add(&runs->cost, &run->cost);
    metric_table_free(table);
}

int runs_find(const struct runs *runs, const struct layout *layout, const char *name)
{
    if (!strcasecmp(name, "elapsed") || !strcasecmp(name, runs->series[RUNS_ELAPSED].name))
        return RUNS_ELAPSED;
    for (size_t i = 0; i < runs->series_count; i++)
        if (runs->series[i].unit == UNIT_NS && !strcasecmp(name, series_label(&runs->series[i])))
            return (int)i;
    struct metric_table *table = metric_table_new(layout, 0);
    const struct metric *metric = metric_find(table, name);
    int found = -1;

    for (size_t i = 0; metric && i < runs->series_count; i++)
        if (!strcmp(runs->series[i].name, metric->name))
            found = (int)i;
    metric_table_free(table);
    return found;
}

size_t runs_spread(const struct runs *runs, size_t series, struct spread *spread)
{
    double *measured = memory_new(runs->count, sizeof(*measured));
    size_t count = 0;

    for (size_t i = 0; i < runs->count; i++)
        if (!isnan(runs->series[series].values[i]))
            measured[count++] = runs->series[series].values[i];
    *spread = count ? spread_of(measured, count) : (struct spread){NAN, NAN, NAN, NAN, NAN};
    free(measured);
    return count;
}
