#include "metric/require.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "metric/metric.h"

static const char *why_unusable(struct value value)
{
    const struct flag_name *doubt = measure_gravest_flag(value.flags & FLAGS_UNTRUSTED);

    return value.missing || !doubt ? value.missing : doubt->meaning;
}

/* On a hybrid CPU a total has no topdown of its own, so it is enough that each kind of core that it
 * ran on has. A total that didn't run lacks nothing. */
static const char *missing_in_total(const struct metric *metric, const struct layout *layout,
                                    const struct row *total)
{
    struct metric of_kind = *metric;
    struct measures measures;
    const char *missing;

    if (!total || !total->usage.cpu_ns || metric->group == GROUP_IDENTITY)
        return NULL;
    measure_row(&measures, layout, total, 1);
    missing = why_unusable(metric_value(metric, &measures));
    if (metric->group != GROUP_TOPDOWN || metric->kind != ALL_KINDS)
        return missing;
    for (size_t k = 0; k < layout->kind_count; k++) {
        if (!measures.kinds[k].ran)
            continue;
        of_kind.kind = (int)k;
        missing = why_unusable(metric_value(&of_kind, &measures));
        if (missing)
            break;
    }
    return missing;
}

/* A family stands for its first part. */
static const struct metric *find_family(const struct metric_table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->metrics[i].part &&
            !strcasecmp(name, topdown_family_names[table->metrics[i].part->family]))
            return &table->metrics[i];
    return NULL;
}

static int require_metric(const struct metric_table *table, const char *name,
                          const struct row *total, struct failure *failure)
{
    const struct metric *metric = find_family(table, name);
    const char *missing;

    if (!metric)
        metric = metric_find(table, name);
    if (metric) {
        missing =
            metric->missing ? metric->missing : missing_in_total(metric, table->layout, total);
    } else if (!strcasecmp(name, "cpi_stack") || !strcasecmp(name, "stalls")) {
        missing = "this CPU and these events don't give it";
    } else {
        char *names = metric_names(table);

        failure_format(failure, true, "--require: no metric '%s'; this run measures %s", name,
                       names);
        free(names);
        return -EINVAL;
    }
    if (missing)
        return fail(failure, ENODATA, "%s is required, but can't be had: %s", name, missing);
    return 0;
}

/* Cuts the next name from a list, where "cpu/event=0x3c,umask=0/" is one. */
static char *next_name(char **list)
{
    char *start = *list;
    bool in_terms = false;

    for (char *at = start; at && *at; at++) {
        in_terms ^= *at == '/';
        if (*at == ',' && !in_terms) {
            *at = '\0';
            *list = at + 1;
            return text_trim(start);
        }
    }
    *list = NULL;
    return start ? text_trim(start) : NULL;
}

int require_metrics(const char *metrics, const struct layout *layout, const struct row *total,
                    struct failure *failure)
{
    if (!metrics)
        return 0;
    struct metric_table *table = metric_table_new(layout, 0);
    char *copy = memory_strdup(metrics), *rest = copy, *name;
    int error = 0;

    while (!error && (name = next_name(&rest)))
        if (*name)
            error = require_metric(table, name, total, failure);
    free(copy);
    metric_table_free(table);
    return error;
}
