#include "doctor/list/print.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/name_list.h"
#include "base/text.h"
#include "doctor/print.h"
#include "recording/jsonl/value.h"
#include "view/print/table.h"

static bool matches(const char *pattern, const char *name, const char *group,
                    const char *description)
{
    if (!pattern)
        return true;
    if (strpbrk(pattern, "*?["))
        return !fnmatch(pattern, name, FNM_CASEFOLD);
    return strcasestr(name, pattern) || strcasestr(group, pattern) ||
           strcasestr(description ?: "", pattern);
}

static void print_entry(FILE *out, const char *name, const char *sort, const char *description)
{
    table_print_note(out, "%s  [%s]", name, sort);
    if (description && *description)
        table_print_note(out, "    %s", description);
}

static json_t *groups_to_json(const struct listed_metric *metric)
{
    json_t *groups = json_array();

    for (size_t i = 0; i < metric->groups.count; i++)
        json_array_append_new(groups, jsonl_text(metric->groups.items[i]));
    return groups;
}

static void print_metric(FILE *out, const struct listed_metric *metric, const char *groups,
                         enum list_style style)
{
    if (style == LIST_JSON) {
        jsonl_write(
            out, json_pack("{ss so so so so so so so}", "type", "metric", "name",
                           jsonl_text(metric->name), "pmu", jsonl_text(metric->pmu), "groups",
                           groups_to_json(metric), "description", jsonl_text(metric->description),
                           "unit", jsonl_text(metric->unit), "expression",
                           jsonl_text(metric->expression), "missing", jsonl_text(metric->missing)));
        return;
    }
    char *sort = memory_printf("%s metric%s%s", metric->pmu, *groups ? " in " : "", groups);

    print_entry(out, metric->name, sort, metric->description);
    if (metric->missing)
        table_print_note(out, "    Not measured: %s", metric->missing);
    free(sort);
}

static void add_metric_names(struct names *names, const struct listed_metric *metric)
{
    names_add_once(names, metric->name);
    for (size_t i = 0; i < metric->groups.count; i++)
        names_add_once(names, metric->groups.items[i]);
}

static size_t print_metrics(FILE *out, const struct event_listing *listing,
                            const struct list_request *request)
{
    struct names names = {0};
    size_t count = 0;

    for (size_t i = 0; i < listing->metric_count; i++) {
        const struct listed_metric *metric = &listing->metrics[i];
        char *groups = NULL;

        for (size_t g = 0; g < metric->groups.count; g++)
            text_append(&groups, ", ", "%s", metric->groups.items[g]);
        if (matches(request->pattern, metric->name, groups ?: "", metric->description)) {
            count++;
            if (request->style == LIST_METRIC_NAMES)
                add_metric_names(&names, metric);
            else
                print_metric(out, metric, groups ?: "", request->style);
        }
        free(groups);
    }
    for (size_t i = 0; i < names.count; i++)
        table_print_note(out, "%s", names.items[i]);
    names_release(&names);
    return count;
}

static size_t print_events(FILE *out, const struct event_listing *listing,
                           const struct list_request *request)
{
    size_t count = 0;

    for (size_t i = 0; i < listing->count; i++) {
        const struct listed_event *event = &listing->events[i];

        if (!matches(request->pattern, event->name, "", event->description))
            continue;
        count++;
        if (request->style == LIST_JSON)
            event_listing_write_event(out, event);
        else if (request->style == LIST_EVENT_NAMES)
            table_print_note(out, "%s", event->name);
        else
            print_entry(out, event->name, event->pmu, event->description);
    }
    return count;
}

size_t list_print(FILE *out, const struct event_listing *listing,
                  const struct list_request *request)
{
    size_t count = request->style == LIST_METRIC_NAMES ? 0 : print_events(out, listing, request);

    if (request->style != LIST_EVENT_NAMES)
        count += print_metrics(out, listing, request);
    if (count && request->style == LIST_TEXT)
        fputs("\nNothing was tried: 'bpfpmu doctor --events' finds which events count here.\n",
              out);
    return count;
}
