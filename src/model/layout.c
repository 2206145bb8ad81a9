#include "model/layout.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define MAX_METRICS 200
#define MAX_FORMULA_BYTES 262144 /* of all metrics together */

struct layout *layout_new(void)
{
    return memory_new(1, sizeof(struct layout));
}

void layout_free(struct layout *layout)
{
    if (!layout)
        return;
    for (size_t k = 0; k < layout->kind_count; k++) {
        for (size_t c = 0; c < layout->kinds[k].counter_count; c++)
            free(layout->kinds[k].counters[c].name);
        free(layout->kinds[k].name);
        reason_release(&layout->kinds[k].topdown_limit);
    }
    for (size_t i = 0; i < layout->event_count; i++) {
        free(layout->events[i].name);
        reason_release(&layout->events[i].missing);
    }
    for (size_t i = 0; i < layout->note_count; i++)
        free(layout->notes[i]);
    for (size_t i = 0; i < layout->metric_count; i++)
        layout_metric_release(&layout->metrics[i]);
    for (size_t i = 0; i < layout->region_count; i++) {
        free(layout->regions[i].name);
        free(layout->regions[i].binary);
        free(layout->regions[i].layout);
    }
    free(layout->metrics);
    free(layout->events);
    free(layout->notes);
    free(layout->arch);
    free(layout->cpu_model);
    free(layout->target);
    reason_release(&layout->ipc_missing);
    reason_release(&layout->topdown_missing);
    reason_release(&layout->wait_missing);
    free(layout);
}

struct core_kind *layout_add_kind(struct layout *layout, const char *name)
{
    assert(layout->kind_count < LAYOUT_MAX_KINDS);
    struct core_kind *kind = &layout->kinds[layout->kind_count++];

    kind->name = memory_strdup(name);
    kind->first_reading = layout->reading_count;
    kind->cycles = kind->instructions = -1;
    return kind;
}

int layout_add_counter(struct layout *layout, const char *name, double scale, bool rotates)
{
    struct core_kind *kind = &layout->kinds[layout->kind_count - 1];

    assert(kind->counter_count < LAYOUT_MAX_COUNTERS);
    kind->counters[kind->counter_count] =
        (struct counter){.name = memory_strdup(name), .scale = scale, .rotates = rotates};
    layout->reading_count++;
    return (int)kind->counter_count++;
}

void layout_add_event(struct layout *layout, const char *name, const struct reason *missing)
{
    layout->events =
        memory_resize(layout->events, layout->event_count + 1, sizeof(*layout->events));
    layout->events[layout->event_count++] =
        (struct layout_event){.name = memory_strdup(name), .missing = reason_copy(missing)};
}

void layout_add_note(struct layout *layout, const char *format, ...)
{
    char note[1024];

    text_print_arguments(note, format);
    for (size_t i = 0; i < layout->note_count; i++)
        if (!strcmp(layout->notes[i], note))
            return;
    layout->notes = memory_resize(layout->notes, layout->note_count + 1, sizeof(*layout->notes));
    layout->notes[layout->note_count++] = memory_strdup(note);
}

bool layout_has_event(const struct layout *layout, const char *name)
{
    for (size_t i = 0; i < layout->event_count; i++)
        if (!strcmp(layout->events[i].name, name))
            return true;
    return false;
}

void layout_metric_release(struct layout_metric *metric)
{
    free(metric->name);
    free(metric->description);
    free(metric->unit);
    free(metric->parent);
    free(metric->sample_event);
    for (size_t k = 0; k < LAYOUT_MAX_KINDS; k++)
        expression_free(metric->formulas[k]);
    reason_release(&metric->missing);
}

const struct layout_metric *layout_find_metric(const struct layout *layout, const char *name)
{
    for (size_t i = 0; i < layout->metric_count; i++)
        if (!strcasecmp(layout->metrics[i].name, name))
            return &layout->metrics[i];
    return NULL;
}

static size_t formula_bytes(const struct layout_metric *metric)
{
    size_t bytes = 0;

    for (size_t k = 0; k < LAYOUT_MAX_KINDS; k++) {
        char *text = metric->formulas[k] ? expression_print(metric->formulas[k]) : NULL;

        bytes += text ? strlen(text) : 0;
        free(text);
    }
    return bytes;
}

int layout_add_metric(struct layout *layout, struct layout_metric *metric, struct failure *failure)
{
    int error = 0;

    layout->formula_bytes += formula_bytes(metric);
    if (layout_find_metric(layout, metric->name))
        error = fail_usage(failure, "there are two metrics called '%s'", metric->name);
    else if (layout->metric_count == MAX_METRICS || layout->formula_bytes > MAX_FORMULA_BYTES)
        error = fail_usage(failure, "too many metrics: a run takes %d, with %d KiB of formulas",
                           MAX_METRICS, MAX_FORMULA_BYTES / 1024);
    if (error) {
        layout_metric_release(metric);
        return error;
    }
    layout->metrics = memory_resize(layout->metrics, layout->metric_count + 1, sizeof(*metric));
    layout->metrics[layout->metric_count++] = *metric;
    return 0;
}

void layout_add_region(struct layout *layout, const char *name, const char *binary)
{
    assert(layout->region_count < LAYOUT_MAX_REGIONS);
    struct region *region = &layout->regions[layout->region_count++];

    *region = (struct region){memory_strdup(name), memory_strdup(binary), layout_new()};
    *region->layout = *layout;
    region->layout->note_count = region->layout->region_count = 0;
    region->layout->region = region;
}
