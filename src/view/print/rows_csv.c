/* Rows as CSV. A cell holds a plain number or nothing; the last columns say which numbers aren't
 * exact and why a cell is empty. */
#include "view/print/printer_internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/print/csv.h"

/* Level 1 is always there, so that one script reads the files of every machine. No heading comes
 * twice: -e faults takes the place of the scheduler's count. */
static bool has_column(const struct metric_table *table, const struct metric *metric)
{
    if (metric->group != GROUP_EVENT && layout_has_event(table->layout, metric->name))
        return false;
    if (metric->group < GROUP_FORMULA && layout_find_metric(table->layout, metric->name))
        return false;
    return metric->group != GROUP_TOPDOWN || !metric->missing ||
           (metric->level == 1 && !metric->part->is_rare);
}

static bool has_margins(const struct layout *layout)
{
    for (const struct core_kind *kind = layout->kinds; kind < layout->kinds + layout->kind_count;
         kind++)
        for (size_t c = 0; *kind->topdown.method && c < kind->counter_count; c++)
            if (kind->counters[c].rotates)
                return true;
    return false;
}

static void write_headings(struct csv *csv, const struct metric_table *table)
{
    static const char *const first[] = {"type", "time", "interval_ns"};
    static const char *const last[] = {"flags", "coverage", "error", "missing"};

    for (size_t i = 0; i < ARRAY_SIZE(first); i++)
        csv_text(csv, first[i]);
    if (table->layout->region) {
        csv_text(csv, "function");
        csv_text(csv, "binary");
    }
    for (size_t i = 0; i < table->count; i++)
        if (has_column(table, &table->metrics[i]) && !table->metrics[i].extra)
            csv_text(csv, table->metrics[i].name);
    for (size_t i = 0; i < ARRAY_SIZE(last); i++)
        csv_text(csv, last[i]);
    if (has_margins(table->layout))
        csv_text(csv, "margin");
    /* After all the columns that a script may know by their places. */
    for (size_t i = 0; i < table->count; i++)
        if (has_column(table, &table->metrics[i]) && table->metrics[i].extra)
            csv_text(csv, table->metrics[i].name);
    csv_end_line(csv);
}

/* Takes the text. */
static void write_list(struct csv *csv, char *list)
{
    csv_text(csv, list);
    free(list);
}

struct remarks {
    char *flags, *coverage, *error, *missing, *margin; /* cells of several entries */
    unsigned invalid;                                  /* FLAG_INVALID if any cell has it */
    const char *reason; /* of the names last put in `missing`, and still to be written */
};

static void close_reason(struct remarks *remarks)
{
    if (remarks->reason)
        text_append(&remarks->missing, ": ", "%s", remarks->reason);
}

static void remark(struct remarks *remarks, const struct metric *metric,
                   const struct measures *measures, struct value value)
{
    double coverage = 1;

    if (value.missing) {
        bool same = remarks->reason && !strcmp(remarks->reason, value.missing);

        if (!same)
            close_reason(remarks);
        text_append(&remarks->missing, same ? " " : " | ", "%s", metric->name);
        remarks->reason = value.missing;
        return;
    }
    remarks->invalid |= value.flags & FLAG_INVALID;
    if (metric->group == GROUP_EVENT)
        measure_event(measures->layout, measures->row, metric->index, &coverage);
    if (coverage < 1)
        text_append(&remarks->coverage, " ", "%s=%.6g", metric->name, coverage);
    if (measure_has_error(value))
        text_append(&remarks->error, " ", "%s=%.3g", metric->name, value.error);
    if (value.margin > 0)
        text_append(&remarks->margin, " ", "%s=%.3g", metric->name, value.margin);
}

static void write_cell(struct csv *csv, const struct metric *metric,
                       const struct measures *measures, struct remarks *remarks)
{
    if (metric->unit == UNIT_TEXT) {
        char *text = metric_text(metric, measures->row);

        csv_text(csv, text);
        free(text);
        return;
    }
    struct value value = metric_value(metric, measures);

    csv_number(csv, value.missing ? NAN : value.number);
    if (metric->group != GROUP_IDENTITY)
        remark(remarks, metric, measures, value);
}

static void write_row(struct csv *csv, const struct metric_table *table,
                      const struct snapshot *snapshot, const struct row *row)
{
    struct remarks remarks = {0};
    struct measures measures;

    measure_row(&measures, snapshot->layout, row, snapshot->interval_ns);
    csv_text(csv, row_line_type(row, snapshot->layout));
    csv_number(csv, (double)snapshot->time / NS_PER_S);
    csv_number(csv, (double)snapshot->interval_ns);
    if (snapshot->layout->region) {
        csv_text(csv, snapshot->layout->region->name);
        csv_text(csv, snapshot->layout->region->binary);
    }
    for (size_t i = 0; i < table->count; i++)
        if (has_column(table, &table->metrics[i]) && !table->metrics[i].extra)
            write_cell(csv, &table->metrics[i], &measures, &remarks);
    for (size_t i = FLAG_COUNT; i--;)
        if ((measure_strict_flags(&measures) | remarks.invalid) & flag_names[i].flag)
            text_append(&remarks.flags, " ", "%s", flag_names[i].name);
    close_reason(&remarks);
    write_list(csv, remarks.flags);
    write_list(csv, remarks.coverage);
    write_list(csv, remarks.error);
    write_list(csv, remarks.missing);
    if (has_margins(snapshot->layout))
        write_list(csv, remarks.margin);
    for (size_t i = 0; i < table->count; i++)
        if (has_column(table, &table->metrics[i]) && table->metrics[i].extra)
            write_cell(csv, &table->metrics[i], &measures, &remarks);
    csv_end_line(csv);
}

void printer_write_csv(const struct printer *printer, const struct listing *listing)
{
    struct csv csv = {.out = printer->out, .separator = printer->options.separator};

    /* A CSV file has one shape, so there the regions take the tasks' place. */
    if (listing->snapshot->layout->region_count) {
        printer_write_regions(printer, listing->snapshot);
        return;
    }
    if (!printer->printed)
        write_headings(&csv, printer->metrics);
    for (size_t i = 0; i < listing->count; i++)
        write_row(&csv, printer->metrics, listing->snapshot, listing->rows[i]);
}
