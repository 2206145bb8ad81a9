/* Rows and values in words. */
#include "metric/metric.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define SHORT_ID_LENGTH 12 /* as the container runtimes print it */

const char *row_type_name(enum row_type type)
{
    static const char *const names[] = {
        [ROW_TASK] = "row",        [ROW_OTHER] = "other", [ROW_UNATTRIBUTED] = "unattributed",
        [ROW_OUTSIDE] = "outside", [ROW_IDLE] = "idle",   [ROW_TOTAL] = "total",
    };

    return names[type];
}

const char *row_comm(const struct row *row, unsigned keys)
{
    return keys & (KEY_THREAD | KEY_COMM) ? row->who.comm : row->who.process_comm;
}

uint64_t row_voluntary_switches(const struct row *row)
{
    const struct usage *usage = &row->usage;

    return usage->switches > usage->involuntary_switches
               ? usage->switches - usage->involuntary_switches
               : 0;
}

static char *task_name(const struct identity *who, unsigned keys)
{
    size_t pool = row_pool_length(who->comm);

    if (keys & (KEY_THREAD | KEY_COMM))
        return memory_strdup(who->comm);
    if (keys & KEY_POOL)
        return memory_printf("%.*s%s", (int)pool, who->comm, who->comm[pool] ? "*" : "");
    return keys & KEY_PROCESS ? memory_strdup(who->process_comm) : NULL;
}

static char *container_name(const struct identity *who)
{
    if (!who->container_id)
        return memory_strdup("[host]");
    char *name = who->container ? memory_strdup(who->container)
                                : memory_printf("%.*s", SHORT_ID_LENGTH, who->container_id);

    if (!who->pod)
        return name;
    char *path = memory_printf("%s%s%s/%s", who->pod_namespace ? who->pod_namespace : "",
                               who->pod_namespace ? "/" : "", who->pod, name);

    free(name);
    return path;
}

/* Takes both; either may be NULL. */
static char *join(char *first, char *second)
{
    if (!first || !second)
        return first ? first : second;
    char *both = memory_printf("%s in %s", first, second);

    free(first);
    free(second);
    return both;
}

char *row_name(const struct row *row, unsigned keys)
{
    const struct identity *who = &row->who;

    if (row->type != ROW_TASK)
        return memory_printf("[%s]", row_type_name(row->type));
    char *name = task_name(who, keys);

    if (keys & KEY_CONTAINER)
        name = join(name, container_name(who));
    if (keys & KEY_CGROUP)
        name = join(name, memory_strdup(who->cgroup ? who->cgroup : "[unknown]"));
    return name ? name : memory_printf("cpu%d", who->last_cpu);
}

static void format_three_digits(char *cell, double number, const char *unit)
{
    int decimals = number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;

    snprintf(cell, METRIC_CELL_SIZE, "%.*f%s", decimals, number, unit);
}

static void format_count(char *cell, double count)
{
    static const char *const units[] = {"k", "M", "G", "T", "P", "E"};
    size_t unit = 0;

    if (count < 99999.5) {
        /* Only an event with a unit of its own, such as joules, has a fraction. */
        snprintf(cell, METRIC_CELL_SIZE, "%.*f", count < 1000 && count != round(count) ? 2 : 0,
                 count);
        return;
    }
    for (count /= 1000; count >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
        count /= 1000;
    format_three_digits(cell, count, units[unit]);
}

static void format_ns(char *cell, double ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                 {"min", 6e10}, {"h", 3.6e12}, {"d", 8.64e13}};
    size_t unit = 0;

    if (ns < 999.5) {
        snprintf(cell, METRIC_CELL_SIZE, ns > 0 ? "%.0fns" : "%.0f", ns);
        return;
    }
    while (ns / units[unit].ns >= 999.5 && unit + 1 < ARRAY_SIZE(units))
        unit++;
    format_three_digits(cell, ns / units[unit].ns, units[unit].name);
}

const char *metric_format(char cell[METRIC_CELL_SIZE], enum metric_unit unit, struct value value)
{
    if (value.missing)
        snprintf(cell, METRIC_CELL_SIZE, "-");
    else if (unit == UNIT_COUNT)
        format_count(cell, value.number);
    else if (unit == UNIT_NS)
        format_ns(cell, value.number);
    else if (unit == UNIT_PERCENT || unit == UNIT_SHARE)
        snprintf(cell, METRIC_CELL_SIZE, "%.1f", value.number * (unit == UNIT_SHARE ? 100 : 1));
    else
        snprintf(cell, METRIC_CELL_SIZE, "%.*f", unit == UNIT_RATIO ? 2 : 0, value.number);
    return cell;
}

const char *metric_format_ns(char cell[METRIC_CELL_SIZE], uint64_t ns)
{
    format_ns(cell, (double)ns);
    return cell;
}

char metric_mark(struct value value)
{
    const struct flag_name *gravest = measure_gravest_flag(value.flags);

    return gravest && !value.missing ? gravest->mark : ' ';
}
