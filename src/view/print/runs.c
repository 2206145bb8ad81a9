#include "view/print/runs.h"

#include <math.h>

#include "base/memory.h"
#include "recording/jsonl/lines.h"
#include "view/print/footnotes.h"
#include "view/print/records.h"
#include "view/print/table.h"

json_t *flags_to_json(unsigned flags)
{
    json_t *list = json_array();

    for (const struct flag_name *flag = flag_names; flag < flag_names + FLAG_COUNT; flag++)
        if (flags & flag->flag)
            json_array_append_new(list, json_string(flag->name));
    return list;
}

json_t *run_to_json(const struct runs *runs, size_t run)
{
    json_t *line = jsonl_new("run");

    json_object_set_new(line, "run", jsonl_count(run + 1));
    json_t *metrics = jsonl_add_object(line, "metrics");

    for (const struct run_values *series = runs->series; series < runs->series + runs->series_count;
         series++)
        json_object_set_new(metrics, series->name, jsonl_amount(series->values[run]));
    return line;
}

static json_t *summary_line(const struct runs *runs, size_t index)
{
    const struct run_values *series = &runs->series[index];
    struct spread spread;
    size_t count = runs_spread(runs, index, &spread);

    return memory_check(json_pack(
        "{ss so so so so so so so so so}", "type", "summary", "metric", jsonl_text(series->name),
        "runs", jsonl_count(count), "mean", jsonl_amount(spread.mean), "deviation",
        jsonl_amount(spread.deviation), "median", jsonl_amount(spread.median), "min",
        jsonl_amount(spread.min), "max", jsonl_amount(spread.max), "flags",
        flags_to_json(series->flags), "missing", jsonl_text(series->missing)));
}

static void write_lines(FILE *out, const struct print_options *options, const struct layout *layout,
                        const struct runs *runs)
{
    static const char *const columns[] = {
        "metric", "runs", "mean", "deviation", "median", "min", "max", "flags", "missing", NULL,
    };
    struct records records = records_start(out, options, columns);
    bool json = options->format->has_context;

    if (json) {
        header_line_write(out, layout, 0);
        for (size_t i = 0; i < runs->count; i++)
            jsonl_write(out, run_to_json(runs, i));
    }
    for (size_t i = 0; i < runs->series_count; i++)
        records_write(&records, summary_line(runs, i));
    if (json)
        end_line_write(out, &runs->lost, &runs->cost);
}

static void add_line(struct table *table, const struct run_values *series,
                     const struct spread *spread)
{
    const double numbers[] = {spread->mean, spread->min, spread->median, spread->max};
    char deviation[METRIC_CELL_SIZE] = "-";

    if (!isnan(spread->deviation))
        snprintf(deviation, sizeof(deviation), "%.2f%%",
                 spread->deviation ? 100 * spread->deviation / fabs(spread->mean) : 0);
    table_add_text(table, series_label(series));
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        table_add_value(table, series->unit,
                        (struct value){.number = numbers[i], .flags = series->flags});
    table_add_text(table, deviation);
}

void runs_print_regions(FILE *out, const struct layout *layout)
{
    for (size_t i = 0; i < layout->region_count; i++)
        table_print_note(out, "All but time is inside %s, of %s", layout->regions[i].name,
                         layout->regions[i].binary);
    for (size_t i = 0; layout->region_count && i < layout->note_count; i++)
        table_print_note(out, "%s", layout->notes[i]);
}

static void print_table(FILE *out, const struct layout *layout, const struct runs *runs)
{
    static const char *const headings[] = {"MEAN", "MIN", "MEDIAN", "MAX", "STDDEV"};
    struct table *table = table_new();
    struct footnotes notes = {0};

    table_print_note(out, "%zu run%s of %s", runs->count, runs->count == 1 ? "" : "s",
                     layout->target);
    runs_print_regions(out, layout);
    fputc('\n', out);
    table_add_column(table, "METRIC", TABLE_LEFT, 0);
    for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
        table_add_column(table, headings[i], TABLE_RIGHT, METRIC_CELL_WIDTH);
    for (size_t i = 0; i < runs->series_count; i++) {
        const struct run_values *series = &runs->series[i];
        struct spread spread;

        if (series->unit != UNIT_PERCENT && runs_spread(runs, i, &spread))
            add_line(table, series, &spread);
        if (series->missing && !series->minor)
            footnotes_add_gap(&notes, series_label(series), series->missing);
        notes.flags |= series->flags;
    }
    table_finish(table, out);
    fputc('\n', out);
    footnotes_print(&notes, out);
    table_print_note(out, "STDDEV is how single runs scatter. To tell whether a change is real, "
                          "use 'bpfpmu compare'.");
}

void runs_print(FILE *out, const struct print_options *options, const struct layout *layout,
                const struct runs *runs)
{
    if (options->format->for_people)
        print_table(out, layout, runs);
    else
        write_lines(out, options, layout, runs);
}
