/* The formulas of -M in a header, so that a recording needs no vendor's list. */
#include "recording/jsonl/lines.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define MAX_LEVEL 9

static json_t *metric_to_json(const struct layout *layout, const struct layout_metric *metric)
{
    json_t *formulas = json_array();

    for (size_t k = 0; k < layout->kind_count; k++) {
        char *text = metric->formulas[k] ? expression_print(metric->formulas[k]) : NULL;

        json_array_append_new(formulas, jsonl_text(text));
        free(text);
    }
    json_t *object =
        json_pack("{s:o,s:o,s:o,s:o,s:o}", "name", jsonl_text(metric->name), "description",
                  jsonl_text(metric->description), "unit", jsonl_text(metric->unit), "formulas",
                  formulas, "missing", jsonl_text(metric->missing.text));

    if (metric->parent)
        json_object_set_new(
            object, "part",
            json_pack("{s:o,s:i,s:o,s:o,s:b}", "parent", jsonl_text(metric->parent), "level",
                      (int)metric->level, "threshold", jsonl_ratio(metric->threshold), "sample",
                      jsonl_text(metric->sample_event), "has_children", metric->has_children));
    return object;
}

void header_metrics_to_json(json_t *line, const struct layout *layout)
{
    if (!layout->metric_count)
        return;
    json_t *metrics = json_array(), *implied = json_array();

    for (size_t i = 0; i < layout->metric_count; i++)
        json_array_append_new(metrics, metric_to_json(layout, &layout->metrics[i]));
    for (size_t e = 0; e < layout->event_count; e++)
        if (layout->events[e].implied)
            json_array_append_new(implied, jsonl_text(layout->events[e].name));
    json_object_set_new(line, "metrics", metrics);
    json_object_set_new(line, "implied_events", implied);
}

static char *copy_text(const struct node *object, const char *key)
{
    return memory_strdup(node_text(node_get(object, key)));
}

static int read_part(const struct node *part, struct layout_metric *metric, struct failure *failure)
{
    int64_t level = node_integer(node_get(part, "level"));

    if (!part)
        return 0;
    metric->parent = copy_text(part, "parent");
    metric->level = (unsigned)level;
    metric->threshold = node_number(node_get(part, "threshold"));
    metric->sample_event = copy_text(part, "sample");
    metric->has_children = node_is_true(node_get(part, "has_children"));
    if (!metric->parent || level < BUILT_IN_LEVELS || level > MAX_LEVEL)
        return fail(failure, EINVAL, "a part needs a parent, and a level from 2 to %d", MAX_LEVEL);
    /* Advice makes a command of it. */
    if (metric->sample_event && fnmatch("+([a-z0-9_.:])", metric->sample_event, FNM_EXTMATCH))
        return fail(failure, EINVAL, "a part's \"sample\" isn't an event's name");
    return 0;
}

static int read_metric(const struct node *object, struct layout *layout, struct failure *failure)
{
    struct reason missing = reason_of(node_text(node_get(object, "missing")));
    struct layout_metric metric = {.name = copy_text(object, "name"),
                                   .description = copy_text(object, "description"),
                                   .unit = copy_text(object, "unit"),
                                   .missing = reason_copy(&missing)};
    struct failure cause;
    int error = metric.name ? read_part(node_get(object, "part"), &metric, &cause)
                            : fail(&cause, EINVAL, "it has no name");

    for (size_t k = 0; !error && k < layout->kind_count; k++) {
        const char *text = node_text(node_at(node_get(object, "formulas"), k));

        error = text ? expression_parse(&metric.formulas[k], text, &cause) : 0;
    }
    if (error)
        layout_metric_release(&metric);
    else
        error = layout_add_metric(layout, &metric, &cause);
    return error ? fail(failure, EINVAL, "a metric is bad: %s", cause.message) : 0;
}

int header_metrics_read(const struct node *line, struct layout *layout, struct failure *failure)
{
    const struct node *metrics = node_get(line, "metrics");
    const struct node *implied = node_get(line, "implied_events");
    int error = 0;

    for (size_t i = 0; i < node_length(implied) && i < layout->event_count; i++) {
        const char *name = node_text(node_at(implied, i));

        for (size_t e = 0; name && e < layout->event_count; e++)
            layout->events[e].implied |= !strcmp(layout->events[e].name, name);
    }
    for (size_t i = 0; !error && i < node_length(metrics); i++)
        error = read_metric(node_at(metrics, i), layout, failure);
    return error;
}
