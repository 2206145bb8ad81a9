/* Picks the columns that one run has, and finds them by name. */
#include "metric/columns.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "arch/method.h"
#include "base/memory.h"
#include "base/text.h"
#include "metric/per_call.h"

static struct metric *add_metric(struct metric_table *table, const struct metric *metric)
{
    table->metrics = memory_grow(table->metrics, table->count, &table->capacity, sizeof(*metric));
    table->metrics[table->count] = *metric;
    table->metrics[table->count].keys = table->keys;
    return &table->metrics[table->count++];
}

static const char *keep_name(struct metric_table *table, char *name)
{
    return *memory_append(table->names, table->name_count, table->name_capacity) = name;
}

/* A thread is always one task, and a CPU's row doesn't know its tasks. */
static bool says_nothing(const struct metric *metric, const struct metric_table *table)
{
    unsigned keys = table->keys;

    if (metric->traits & TRAIT_NEEDS_THREADS)
        return (keys & KEY_THREAD) || keys == KEY_CPU;
    return (keys == KEY_CPU || table->layout->region) && metric->traits & TRAIT_NEEDS_SPLIT;
}

static void add_plain_metrics(struct metric_table *table)
{
    for (size_t i = 0; plain_metrics[i].name; i++) {
        if ((plain_metrics[i].keys && !(plain_metrics[i].keys & table->keys)) ||
            !metric_applies(&plain_metrics[i], table->layout))
            continue;
        struct metric *metric = add_metric(table, &plain_metrics[i]);

        if (metric->traits & TRAIT_NEEDS_WAIT)
            metric->missing = table->layout->wait_missing.text;
        if (says_nothing(metric, table))
            metric->priority = METRIC_OPTIONAL;
    }
}

static void list_parts(const struct core_kind *kind, bool given[PART_COUNT])
{
    const struct method *method = method_find(kind->topdown.method);
    const char *counters[LAYOUT_MAX_COUNTERS];

    for (size_t c = 0; c < kind->counter_count; c++)
        counters[c] = kind->counters[c].name;
    if (method)
        method_list_parts(method, counters, kind->counter_count, given);
}

/* The parts of slots have a column even where they are missing, so that a script can name them. */
static void add_part(struct metric_table *table, const struct part *part, const char *missing)
{
    struct metric metric = metric_for_part(part);

    if (missing && part->family != TOPDOWN_SLOTS)
        return;
    if (part->family != TOPDOWN_SLOTS)
        metric.name = keep_name(
            table, memory_printf("%s.%s", topdown_family_names[part->family], part->name));
    add_metric(table, &metric)->missing = missing;
}

static void add_core_metrics(struct metric_table *table, int kind)
{
    const struct layout *layout = table->layout;
    const char *missing = measure_topdown_missing(layout);
    size_t first = table->count;
    bool given[PART_COUNT] = {0};

    if (!missing)
        missing = layout->topdown_missing.text ? layout->topdown_missing.text : MEASURE_NO_PART;
    add_metric(table, &ipc_metric)->missing = measure_ipc_missing(layout);
    for (size_t k = 0; k < layout->kind_count; k++)
        if (kind == ALL_KINDS || kind == (int)k)
            list_parts(&layout->kinds[k], given);
    for (enum part_id id = PART_NONE + 1; id < PART_COUNT; id++)
        if (given[id] || kind == ALL_KINDS)
            add_part(table, &part_tree[id], given[id] ? NULL : missing);
    for (size_t i = first; kind != ALL_KINDS && i < table->count; i++) {
        struct metric *metric = &table->metrics[i];
        const char *prefix = layout->kinds[kind].name;

        metric->kind = kind;
        metric->name = keep_name(table, memory_printf("%s.%s", prefix, metric->name));
        metric->heading = keep_name(table, memory_printf("%s.%s", prefix, metric->heading));
        metric->priority = METRIC_OPTIONAL;
        metric->label = NULL;
        metric->traits &= ~TRAIT_LEADS;
    }
}

static bool gives_ipc_beside_topdown(const struct core_kind *kind, const char *event)
{
    return *kind->topdown.method && kind->cycles >= 0 && kind->instructions >= 0 &&
           (!strcmp(event, kind->counters[kind->cycles].name) ||
            !strcmp(event, kind->counters[kind->instructions].name));
}

static void add_event_metrics(struct metric_table *table)
{
    const struct layout *layout = table->layout;

    for (size_t e = 0; e < layout->event_count; e++) {
        struct metric metric = metric_for_event(layout, e);

        if (gives_ipc_beside_topdown(&layout->kinds[0], metric.name))
            metric.priority = IPC_TERM_PRIORITY;
        add_metric(table, &metric);
    }
}

static void add_per_call_metrics(struct metric_table *table)
{
    const struct layout *layout = table->layout;

    for (const struct metric *metric = per_call_metrics; metric->name; metric++)
        add_metric(table, metric)->missing = per_call_missing(metric, layout);
    for (size_t e = 0; e < layout->event_count; e++) {
        struct metric metric = per_call_metric_for_event(layout, e);

        metric.name = keep_name(table, memory_printf(PER_CALL_PREFIX "%s", metric.name));
        metric.heading = keep_name(table, memory_printf("%s/call", metric.heading));
        add_metric(table, &metric);
    }
}

struct metric_table *metric_table_new(const struct layout *layout, unsigned keys)
{
    struct metric_table *table = memory_new(1, sizeof(*table));

    table->layout = layout;
    table->keys = keys;
    add_plain_metrics(table);
    add_core_metrics(table, ALL_KINDS);
    for (size_t k = 0; layout->kind_count > 1 && k < layout->kind_count; k++)
        add_core_metrics(table, (int)k);
    for (size_t i = 0; i < layout->metric_count; i++) {
        struct metric metric = metric_for_formula(layout, i);

        if (metric.unit == UNIT_SHARE)
            metric.heading = keep_name(table, memory_printf("%%%s", metric.name));
        add_metric(table, &metric);
    }
    add_event_metrics(table);
    if (layout->region)
        add_per_call_metrics(table);
    return table;
}

void metric_table_free(struct metric_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->name_count; i++)
        free(table->names[i]);
    free(table->names);
    free(table->metrics);
    free(table);
}

/* Whether `typed` is `name`, or `name` less `suffix`, with hyphens and underscores alike. */
static bool spells(const char *typed, const char *name, const char *suffix)
{
    for (; *typed && *name; typed++, name++)
        if (tolower((unsigned char)*typed) != tolower((unsigned char)*name) &&
            !(*typed == '-' && *name == '_'))
            return false;
    return !typed[strspn(typed, " \t")] && (!*name || !strcmp(name, suffix));
}

const struct metric *metric_find(const struct metric_table *table, const char *name)
{
    const struct metric *alias = NULL;

    name += strspn(name, " \t");
    for (size_t i = table->count; i--;) { /* an event or a metric hides a column of the same name */
        const struct metric *metric = &table->metrics[i];

        /* "user" meant user_ns before it was a name, so that column goes by its heading. */
        if (spells(name, metric->name, ""))
            return alias && metric->extra ? alias : metric;
        if (spells(name, metric->name, "_ns") || spells(name, metric->heading, "") ||
            (metric->part && spells(name, metric->part->name, "")) ||
            (metric->unit == UNIT_SHARE && spells(name, metric->heading + 1, "")))
            alias = !alias || alias->missing || !metric->missing ? metric : alias;
    }
    return alias;
}

char *metric_names(const struct metric_table *table)
{
    char *names = NULL;

    for (size_t i = 0; i < table->count; i++)
        if (!table->metrics[i].missing)
            text_append(&names, ", ", "%s", table->metrics[i].name);
    return names;
}
