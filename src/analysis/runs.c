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
    if (metric->group == GROUP_PER_CALL)
        return !(metric->traits & TRAIT_MAIN);
    return metric->group == GROUP_USAGE && !(metric->traits & TRAIT_MAIN);
}

static const struct layout *layout_of(const struct layout *layout, size_t scope)
{
    return layout->region_count ? layout->regions[scope].layout : layout;
}

static bool is_scope(const struct layout *layout, size_t index)
{
    for (size_t i = 0; i < index && index < layout->region_count; i++)
        if (!strcmp(layout->regions[i].name, layout->regions[index].name))
            return false;
    return !index || index < layout->region_count;
}

static bool has_several_scopes(const struct layout *layout)
{
    for (size_t i = 1; i < layout->region_count; i++)
        if (is_scope(layout, i))
            return true;
    return false;
}

static void add_scope(struct runs *runs, const struct layout *layout, size_t scope)
{
    struct metric_table *table = metric_table_new(layout_of(layout, scope), 0);
    const char *region = has_several_scopes(layout) ? layout->regions[scope].name : NULL;

    runs->series =
        memory_resize(runs->series, runs->series_count + table->count, sizeof(*runs->series));
    for (const struct metric *metric = table->metrics; metric < table->metrics + table->count;
         metric++) {
        if (metric->group == GROUP_IDENTITY)
            continue;
        char *name =
            region ? memory_printf("%s:%s", region, metric->name) : memory_strdup(metric->name);

        runs->series[runs->series_count++] = (struct run_values){
            .name = name,
            .column = name + strlen(name) - strlen(metric->name),
            .scope = scope,
            .label = region ? NULL : metric->label,
            .unit = metric->unit,
            .group = metric->group,
            .minor = is_minor(metric),
            .missing = memory_strdup(metric->missing),
        };
    }
    metric_table_free(table);
}

struct runs *runs_new(const struct layout *layout)
{
    struct runs *runs = memory_new(1, sizeof(*runs));

    runs->series = memory_new(1, sizeof(*runs->series));
    runs->series[runs->series_count++] = (struct run_values){
        memory_strdup("elapsed_ns"), .unit = UNIT_NS, .label = "time", .group = GROUP_USAGE};
    for (size_t scope = 0; scope < LAYOUT_MAX_REGIONS; scope++)
        if (is_scope(layout, scope))
            add_scope(runs, layout, scope);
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

/* For the caller to free. */
static struct row *total_of(const struct snapshot *run, size_t scope)
{
    const struct layout *layout = run->layout;
    struct row *total = row_new(layout_of(layout, scope), ROW_TOTAL);

    if (!layout->region_count) {
        row_add(total, run->total, layout);
        total->tasks = run->total->tasks;
    }
    for (size_t i = 0; i < layout->region_count; i++)
        if (!strcmp(layout->regions[i].name, layout->regions[scope].name))
            row_add(total, run->regions[i]->total, layout->regions[i].layout);
    return total;
}

static void append_scope(struct runs *runs, const struct snapshot *run, size_t scope,
                         uint64_t elapsed_ns)
{
    static const struct value gone = {.missing = "its counters were taken during the runs"};
    /* Its zeros would pass any gate. */
    static const struct value uncalled = {.missing = "no call of it ended"};
    static const struct value too_short = {.missing =
                                               "it is too short to measure beside its probes"};
    const struct layout *layout = layout_of(run->layout, scope);
    struct metric_table *table = metric_table_new(layout, 0);
    struct row *total = total_of(run, scope);
    struct measures measures;

    measure_row(&measures, layout, total, elapsed_ns);
    for (size_t i = RUNS_ELAPSED + 1; i < runs->series_count; i++) {
        const struct metric *metric = metric_find(table, runs->series[i].column);

        if (runs->series[i].scope != scope)
            continue;
        struct value value = metric ? metric_value(metric, &measures) : gone;

        if (layout->region && !total->usage.calls)
            value = uncalled;
        else if (layout->region && value.flags & FLAG_ESTIMATED && row_calls_are_too_short(total))
            value = too_short;
        append(&runs->series[i], runs->count, value);
    }
    free(total);
    metric_table_free(table);
}

void runs_add(struct runs *runs, const struct snapshot *run, uint64_t elapsed_ns)
{
    append(&runs->series[RUNS_ELAPSED], runs->count, (struct value){.number = (double)elapsed_ns});
    for (size_t scope = 0; scope < LAYOUT_MAX_REGIONS; scope++)
        if (is_scope(run->layout, scope))
            append_scope(runs, run, scope, elapsed_ns);
    runs->count++;
    losses_add(&runs->lost, &run->lost);
    cost_add(&runs->cost, &run->cost);
}

/* Moves `name` past a region's name and its colon. False if it must have one, and hasn't. */
static bool take_scope(const struct layout *layout, const char **name, size_t *scope)
{
    for (*scope = 0; *scope < layout->region_count; ++*scope) {
        size_t length = strlen(layout->regions[*scope].name);

        if (!strncmp(*name, layout->regions[*scope].name, length) && (*name)[length] == ':' &&
            (*name)[length + 1] != ':') {
            *name += length + 1;
            return true;
        }
    }
    *scope = 0;
    return !has_several_scopes(layout);
}

int runs_find(const struct runs *runs, const struct layout *layout, const char *name)
{
    size_t scope;

    if (!strcasecmp(name, "elapsed") || !strcasecmp(name, runs->series[RUNS_ELAPSED].name))
        return RUNS_ELAPSED;
    for (size_t i = 0; i < runs->series_count; i++)
        if (runs->series[i].unit == UNIT_NS && !strcasecmp(name, series_label(&runs->series[i])))
            return (int)i;
    if (!take_scope(layout, &name, &scope))
        return -1;
    struct metric_table *table = metric_table_new(layout_of(layout, scope), 0);
    const struct metric *metric = metric_find(table, name);
    int found = -1;

    for (size_t i = RUNS_ELAPSED + 1; metric && i < runs->series_count; i++)
        if (runs->series[i].scope == scope && !strcmp(runs->series[i].column, metric->name))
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
