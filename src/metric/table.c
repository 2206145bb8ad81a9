/* Picks the columns that one run has, and finds them by name. */
#include "metric/columns.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static struct metric *add_metric(struct metric_table *table, const struct metric *metric)
{
    table->metrics = memory_grow(table->metrics, table->count, &table->capacity, sizeof(*metric));
    table->metrics[table->count] = *metric;
    table->metrics[table->count].keys = table->keys;
    return &table->metrics[table->count++];
}

static const char *keep_name(struct metric_table *table, char *name)
{
    table->names =
        memory_grow(table->names, table->name_count, &table->name_capacity, sizeof(name));
    return table->names[table->name_count++] = name;
}

/* A thread is always one task, and a CPU's row doesn't know its tasks. */
static bool says_nothing(const char *name, unsigned keys)
{
    if (!strcmp(name, "tasks"))
        return (keys & KEY_THREAD) || keys == KEY_CPU;
    return keys == KEY_CPU && (!strcmp(name, "user_ns") || !strcmp(name, "system_ns"));
}

static void add_plain_metrics(struct metric_table *table)
{
    for (size_t i = 0; plain_metrics[i].name; i++) {
        if (plain_metrics[i].keys && !(plain_metrics[i].keys & table->keys))
            continue;
        struct metric *metric = add_metric(table, &plain_metrics[i]);

        if (!strncmp(metric->name, "wait_", strlen("wait_")))
            metric->missing = table->layout->wait_missing.text;
        if (says_nothing(metric->name, table->keys))
            metric->priority = METRIC_OPTIONAL;
    }
}

static bool has_part(const struct topdown *topdown, enum topdown_family family, const char *name)
{
    for (size_t i = 0; i < topdown->part_count; i++)
        if (topdown->parts[i].family == family && !strcmp(topdown->parts[i].name, name))
            return true;
    return false;
}

/* The parts that the formulas give when every counter counts. Only their names are used. */
static void list_parts(const struct layout *layout, int only, struct topdown *all)
{
    all->part_count = 0;
    for (size_t k = 0; k < layout->kind_count; k++) {
        const struct core_kind *kind = &layout->kinds[k];
        struct topdown_input inputs[LAYOUT_MAX_COUNTERS];
        struct topdown topdown;

        if (!*kind->topdown.method || (only != ALL_KINDS && only != (int)k))
            continue;
        for (size_t c = 0; c < kind->counter_count; c++)
            inputs[c] = (struct topdown_input){kind->counters[c].name, 1e9};
        topdown_compute(&kind->topdown, inputs, kind->counter_count, &topdown);
        for (size_t i = 0; i < topdown.part_count && all->part_count < TOPDOWN_MAX_PARTS; i++)
            if (!has_part(all, topdown.parts[i].family, topdown.parts[i].name))
                all->parts[all->part_count++] = topdown.parts[i];
    }
}

static bool is_listed_slot(const struct topdown_part *part)
{
    for (size_t i = 0; part->family == TOPDOWN_SLOTS && slot_metrics[i].name; i++)
        if (!strcmp(slot_metrics[i].part, part->name))
            return true;
    return false;
}

/* A part of a CPI stack, or a stall ratio. */
static void add_other_part(struct metric_table *table, const struct topdown_part *part)
{
    struct metric metric = metric_for_part(part);
    char *heading = memory_printf("%s%s", metric.unit == UNIT_SHARE ? "%" : "", part->name);

    for (char *letter = heading; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    metric.name =
        keep_name(table, memory_printf("%s.%s", measure_family_name(part->family), part->name));
    metric.heading = keep_name(table, heading);
    add_metric(table, &metric);
}

static void add_core_metrics(struct metric_table *table, int kind)
{
    const struct layout *layout = table->layout;
    const char *missing = measure_topdown_missing(layout);
    size_t first = table->count;
    struct topdown parts;

    if (!missing)
        missing = layout->topdown_missing.text ? layout->topdown_missing.text : MEASURE_NO_PART;
    add_metric(table, &ipc_metric)->missing = measure_ipc_missing(layout);
    list_parts(layout, kind, &parts);
    for (size_t i = 0; slot_metrics[i].name; i++) {
        if (has_part(&parts, TOPDOWN_SLOTS, slot_metrics[i].part))
            add_metric(table, &slot_metrics[i]);
        else if (kind == ALL_KINDS)
            add_metric(table, &slot_metrics[i])->missing = missing;
    }
    for (size_t i = 0; i < parts.part_count; i++)
        if (!is_listed_slot(&parts.parts[i]))
            add_other_part(table, &parts.parts[i]);
    for (size_t i = first; kind != ALL_KINDS && i < table->count; i++) {
        struct metric *metric = &table->metrics[i];
        const char *prefix = layout->kinds[kind].name;

        metric->kind = kind;
        metric->name = keep_name(table, memory_printf("%s.%s", prefix, metric->name));
        metric->heading = keep_name(table, memory_printf("%s.%s", prefix, metric->heading));
        metric->priority = METRIC_OPTIONAL;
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

struct metric_table *metric_table_new(const struct layout *layout, unsigned keys)
{
    struct metric_table *table = memory_new(1, sizeof(*table));

    table->layout = layout;
    table->keys = keys;
    add_plain_metrics(table);
    add_core_metrics(table, ALL_KINDS);
    for (size_t k = 0; layout->kind_count > 1 && k < layout->kind_count; k++)
        add_core_metrics(table, (int)k);
    add_event_metrics(table);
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
    for (size_t i = table->count; i--;) { /* an event hides a column of the same name */
        const struct metric *metric = &table->metrics[i];

        if (spells(name, metric->name, ""))
            return metric;
        if (spells(name, metric->name, "_ns") || spells(name, metric->heading, "") ||
            (metric->part && spells(name, metric->part, "")) ||
            (metric->unit == UNIT_SHARE && spells(name, metric->heading + 1, "")))
            alias = !alias || alias->missing || !metric->missing ? metric : alias;
    }
    return alias;
}

char *metric_names(const struct metric_table *table)
{
    char *text;
    size_t size;
    FILE *out = memory_check(open_memstream(&text, &size));

    for (size_t i = 0; i < table->count; i++)
        if (!table->metrics[i].missing)
            fprintf(out, "%s%s", i ? ", " : "", table->metrics[i].name);
    fclose(out);
    return memory_check(text);
}
