/* Rows as JSON lines. */
#include "recording/jsonl/lines.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "metric/columns.h"
#include "metric/per_call.h"

#define IN_HEADER "see header"

/* An object that holds measured values, and gains "missing" and "error" for them. */
struct sheet {
    json_t *object, *missing, *error;
    const struct layout *layout;
    bool compact;
};

/* For keys that the user typed. */
static void set_named(json_t *object, const char *name, json_t *value)
{
    char *key = text_utf8(name);

    json_object_set_new(object, key, value);
    free(key);
}

static void set_task(json_t *line, const struct identity *who, struct line_style style)
{
    bool thread = style.keys & KEY_THREAD;

    json_object_set_new(line, "id", jsonl_count(thread ? who->thread_id : who->process_id));
    if (thread)
        json_object_set_new(line, "process_id", jsonl_count(who->process_id));
    if ((style.keys & (KEY_THREAD | KEY_COMM)) &&
        (!style.compact || strcmp(who->comm, who->process_comm) != 0))
        json_object_set_new(line, "process_comm", jsonl_text(who->process_comm));
    if (who->image)
        json_object_set_new(line, "image", json_integer(who->image));
    json_object_set_new(line, "ppid", json_integer(who->ppid));
    json_object_set_new(line, "last_cpu", json_integer(who->last_cpu));
    if (who->started)
        json_object_set_new(line, "started", jsonl_time(who->started));
    if (who->ended)
        json_object_set_new(line, "ended", jsonl_time(who->ended));
    if (who->state)
        json_object_set_new(line, "state", jsonl_text((char[]){who->state, '\0'}));
    if (who->resident_bytes)
        json_object_set_new(line, "resident_bytes", jsonl_count(who->resident_bytes));
}

static void set_identity(json_t *line, const struct row *row, struct line_style style)
{
    const struct identity *who = &row->who;
    unsigned keys = style.keys;

    if (keys & KEYS_OF_ONE_PROCESS)
        json_object_set_new(line, "pid", json_integer(who->pid));
    if (keys & KEY_THREAD)
        json_object_set_new(line, "tid", json_integer(who->tid));
    if (keys & (KEYS_OF_ONE_PROCESS | KEY_COMM))
        json_object_set_new(line, "comm", jsonl_text(row_comm(row, keys)));
    if (keys & KEY_POOL) {
        char pool[ROW_COMM_SIZE] = "";

        memcpy(pool, who->comm, row_pool_length(who->comm));
        json_object_set_new(line, "pool", jsonl_text(pool));
    }
    if (keys & KEY_CPU)
        json_object_set_new(line, "cpu", json_integer(who->last_cpu));
    identity_strings_to_json(line, who, keys);
    if (who->user)
        json_object_set_new(line, "uid", json_integer(who->uid));
    if (keys & KEYS_OF_ONE_PROCESS)
        set_task(line, who, style);
}

static struct sheet sheet_open(json_t *object, const struct layout *layout, bool compact)
{
    return (struct sheet){object, json_object(), json_object(), layout, compact};
}

/* `of_run` is the reason that the header gives, if any. */
static void sheet_note(struct sheet *sheet, const char *name, struct value value,
                       const char *of_run)
{
    if (value.missing)
        set_named(
            sheet->missing, name,
            jsonl_text(sheet->compact && value.missing == of_run ? IN_HEADER : value.missing));
    else if (measure_has_error(value))
        set_named(sheet->error, name, jsonl_ratio(value.error));
}

static void sheet_close(struct sheet *sheet, unsigned flags)
{
    json_t *names = json_array();

    for (size_t i = FLAG_COUNT; i--;)
        if (flags & flag_names[i].flag)
            json_array_append_new(names, json_string(flag_names[i].name));
    json_object_set_new(sheet->object, "flags", names);
    json_object_set_new(sheet->object, "missing", sheet->missing);
    if (json_object_size(sheet->error))
        json_object_set(sheet->object, "error", sheet->error);
    json_decref(sheet->error);
}

static void set_unmeasured(struct sheet *sheet, const char *key, const char *reason,
                           const char *of_run)
{
    json_object_set_new(sheet->object, key, json_null());
    sheet_note(sheet, key, (struct value){.missing = reason}, of_run);
}

static void set_stored(struct sheet *sheet, const struct metric *metric,
                       const struct measures *measures)
{
    uint64_t count = usage_get(&measures->row->usage, metric->index);
    struct value value = metric_value(metric, measures);

    if (value.missing || count || !sheet->compact || !(metric->traits & TRAIT_OFTEN_ZERO))
        json_object_set_new(sheet->object, metric->name,
                            value.missing ? json_null() : jsonl_count(count));
    sheet_note(sheet, metric->name, value, sheet->layout->wait_missing.text);
}

/* The members of struct usage in their order, and then the amounts that follow from them. */
static void set_usage(struct sheet *sheet, const struct measures *measures)
{
    const struct metric *metric;

    json_object_set_new(sheet->object, "tasks", json_integer(measures->row->tasks));
    for (size_t offset = 0; offset < sizeof(struct usage); offset += sizeof(uint64_t))
        for (metric = plain_metrics; metric->name; metric++)
            if (metric->traits & TRAIT_STORED && metric->index == offset &&
                metric_applies(metric, sheet->layout))
                set_stored(sheet, metric, measures);
    for (metric = plain_metrics; !sheet->compact && metric->name; metric++)
        if (metric->traits & TRAIT_ADDITIVE && !(metric->traits & TRAIT_STORED))
            json_object_set_new(sheet->object, metric->name,
                                jsonl_amount(metric_value(metric, measures).number));
}

static void set_counts(struct sheet *sheet, const struct row *row)
{
    const struct layout *layout = sheet->layout;
    json_t *counts = jsonl_add_object(sheet->object, "counts");
    json_t *coverages = jsonl_add_object(sheet->object, "coverage");

    for (size_t e = 0; e < layout->event_count; e++) {
        const struct layout_event *event = &layout->events[e];
        double coverage;
        struct value value = measure_event(layout, row, e, &coverage);

        set_named(counts, event->name, value.missing ? json_null() : jsonl_amount(value.number));
        /* Rounding mustn't make a short count look whole. */
        set_named(coverages, event->name,
                  jsonl_ratio(coverage < 1 && coverage > 0.999999 ? 0.999999 : coverage));
        sheet_note(sheet, event->name, value, event->missing.text);
    }
}

/* `kind` is NULL if `missing` says why there is no topdown. */
static void set_ratios(struct sheet *sheet, struct value ipc, const struct kind_measures *kind,
                       const char *missing)
{
    const struct layout *layout = sheet->layout;
    bool slots = false;

    json_object_set_new(sheet->object, "ipc", ipc.missing ? json_null() : jsonl_ratio(ipc.number));
    sheet_note(sheet, "ipc", ipc, measure_ipc_missing(layout));
    for (size_t i = 0; kind && i < kind->topdown.part_count; i++) {
        const struct part *part = kind->topdown.parts[i].part;
        const char *family = topdown_family_names[part->family];

        slots |= part->family == TOPDOWN_SLOTS;
        json_object_set_new(jsonl_add_object(sheet->object, family), part->name,
                            jsonl_ratio(kind->topdown.parts[i].value));
        if (kind->margins[i] > 0 && !sheet->compact)
            json_object_set_new(jsonl_add_object(sheet->object, "margin"), part->name,
                                jsonl_ratio(kind->margins[i]));
        sheet_note(sheet, family,
                   (struct value){.flags = kind->topdown_flags, .error = kind->topdown_error},
                   NULL);
    }
    if (slots)
        return;
    if (!missing)
        missing = layout->topdown_missing.text ?: "this CPU doesn't count slots";
    set_unmeasured(sheet, "topdown", missing,
                   layout->topdown_missing.text ?: measure_topdown_missing(layout));
}

/* A recording leaves them out, as its header has the formulas. Returns the flags that they add
 * to the row's. */
static unsigned set_metrics(struct sheet *sheet, const struct measures *measures)
{
    unsigned flags = 0;

    for (size_t i = 0; !sheet->compact && i < sheet->layout->metric_count; i++) {
        struct metric metric = metric_for_formula(sheet->layout, i);
        struct value value = metric_value(&metric, measures);
        bool is_part = metric.level && json_is_object(json_object_get(sheet->object, "topdown"));

        set_named(jsonl_add_object(sheet->object, is_part ? "topdown" : "metrics"), metric.name,
                  value.missing  ? json_null()
                  : metric.level ? jsonl_ratio(value.number)
                                 : jsonl_amount(value.number));
        flags |= value.flags & FLAG_INVALID;
        sheet_note(sheet, metric.name, value, NULL);
    }
    return flags;
}

/* `key` is the column's name without its prefix. */
static void set_per_call(struct sheet *sheet, const struct metric *metric, const char *key,
                         const struct measures *measures)
{
    const char *missing = metric->missing ?: per_call_missing(metric, sheet->layout);
    struct value value = missing ? value_absent(missing) : metric_value(metric, measures);
    char *name = memory_printf(PER_CALL_PREFIX "%s", key);

    set_named(jsonl_add_object(sheet->object, "per_call"), key,
              value.missing ? json_null() : jsonl_amount(value.number));
    sheet_note(sheet, name, value, NULL);
    free(name);
}

static void set_region(struct sheet *sheet, const struct measures *measures)
{
    const struct layout *layout = sheet->layout;

    json_object_set_new(sheet->object, "function", jsonl_text(layout->region->name));
    json_object_set_new(sheet->object, "binary", jsonl_text(layout->region->binary));
    json_object_set_new(sheet->object, "too_short",
                        json_boolean(row_calls_are_too_short(measures->row)));
    for (const struct metric *metric = per_call_metrics; metric->name; metric++)
        set_per_call(sheet, metric, metric->name + strlen(PER_CALL_PREFIX), measures);
    for (size_t e = 0; e < layout->event_count; e++) {
        struct metric metric = per_call_metric_for_event(layout, e);

        set_per_call(sheet, &metric, metric.name, measures);
    }
}

/* In a recording, one number stands for counters that all have it. */
static void set_times(json_t *pmu, const char *key, json_t *times, bool compact)
{
    json_t *first = json_object_iter_value(json_object_iter(times)), *time;
    const char *name;

    json_object_foreach(times, name, time) compact &= json_equal(first, time);
    json_object_set(pmu, key, compact && first ? first : times);
    json_decref(times);
}

static json_t *readings_to_json(const struct core_kind *kind, const struct row *row, bool compact)
{
    json_t *pmu = json_object(), *counts = jsonl_add_object(pmu, "counts");
    json_t *enabled = json_object(), *running = json_object();

    for (size_t c = 0; c < kind->counter_count; c++) {
        const struct reading *reading = &row->readings[kind->first_reading + c];
        const char *name = kind->counters[c].name;

        set_named(counts, name, jsonl_count(reading->count));
        set_named(enabled, name, jsonl_count(reading->enabled_ns));
        set_named(running, name, jsonl_count(reading->running_ns));
        if (reading->variance > 0)
            set_named(jsonl_add_object(pmu, "variance"), name, jsonl_ratio(reading->variance));
        if (reading->squares > 0)
            set_named(jsonl_add_object(pmu, "squares"), name, jsonl_ratio(reading->squares));
    }
    set_times(pmu, "enabled_ns", enabled, compact);
    set_times(pmu, "running_ns", running, compact);
    return pmu;
}

static void set_kinds(json_t *line, const struct measures *measures, bool compact)
{
    const struct layout *layout = measures->layout;
    json_t *pmus = jsonl_add_object(line, "pmus");

    for (size_t k = 0; k < layout->kind_count; k++) {
        const struct kind_measures *kind = &measures->kinds[k];

        if (!kind->ran)
            continue;
        json_t *pmu = readings_to_json(&layout->kinds[k], measures->row, compact);

        set_named(pmus, layout->kinds[k].name, pmu);
        if (compact && layout->kind_count == 1)
            continue; /* the row's own ratios are the same */
        struct sheet sheet = sheet_open(pmu, layout, compact);

        set_ratios(&sheet, kind->ipc, kind->topdown.missing ? NULL : kind, kind->topdown.missing);
        sheet_close(&sheet, kind->ipc.flags | kind->topdown_flags);
    }
}

void row_line_write(FILE *out, const struct snapshot *snapshot, const struct row *row,
                    struct line_style style)
{
    json_t *line = jsonl_new(row_line_type(row, snapshot->layout));
    struct sheet sheet = sheet_open(line, snapshot->layout, style.compact);
    struct measures measures;

    measure_row(&measures, snapshot->layout, row, snapshot->interval_ns);
    json_object_set_new(line, "time", jsonl_time(snapshot->time));
    json_object_set_new(line, "interval_ns", jsonl_count(snapshot->interval_ns));
    if (row->type == ROW_TASK)
        set_identity(line, row, style);
    if (snapshot->layout->region)
        set_region(&sheet, &measures);
    set_usage(&sheet, &measures);
    set_counts(&sheet, row);
    set_ratios(&sheet, measures.ipc, measures.topdown, measures.topdown_missing);
    sheet_close(&sheet, measure_strict_flags(&measures) | set_metrics(&sheet, &measures));
    if (row->flags & FLAG_PARTIAL)
        json_object_set_new(line, "missed", json_true());
    if (row->pieces.shared > 0)
        json_object_set_new(line, "pieces",
                            json_pack("{s:o,s:o}", "own", jsonl_ratio(row->pieces.own), "shared",
                                      jsonl_ratio(row->pieces.shared)));
    set_kinds(line, &measures, style.compact);
    if (row->type == ROW_TOTAL && !snapshot->layout->region)
        overhead_to_json(line, &snapshot->lost, &snapshot->cost);
    jsonl_write(out, line);
}

void closing_lines_write(FILE *out, const struct snapshot *snapshot, const struct row *other,
                         struct line_style style)
{
    const struct row *rows[] = {other, snapshot->unattributed, snapshot->outside, snapshot->idle,
                                snapshot->total};

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        if (rows[i])
            row_line_write(out, snapshot, rows[i], style);
}

void end_line_write(FILE *out, const struct losses *lost, const struct cost *cost)
{
    json_t *line = jsonl_new("end");

    overhead_to_json(line, lost, cost);
    jsonl_write(out, line);
}
