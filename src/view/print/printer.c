#include "view/print/printer_internal.h"

#include <stdlib.h>

#include "base/memory.h"
#include "recording/jsonl/lines.h"
#include "view/print/records.h"

#define TABLE_LIMIT 20

size_t print_limit(const struct print_options *options, size_t usual, size_t count)
{
    size_t by_default = options->format->for_people ? usual : 0;
    size_t limit = options->limit < 0 ? by_default : (size_t)options->limit;

    return limit && limit < count ? limit : count;
}

/* A column that only regions have leaves the tasks in their usual order. */
static int choose_order(struct printer *printer, struct failure *failure)
{
    struct print_options *options = &printer->options;
    bool only_cpus = options->keys == KEY_CPU;
    int error = ranking_parse_order(&printer->order, printer->metrics,
                                    !options->sort && only_cpus ? "cpu" : options->sort, failure);

    if (!error || !printer->regions[0])
        return error;
    options->sort = NULL;
    return choose_order(printer, failure);
}

int printer_new(struct printer **out, FILE *file, const struct layout *layout,
                const struct print_options *options, struct failure *failure)
{
    struct printer *printer = memory_new(1, sizeof(*printer));
    int error = 0;

    printer->out = file;
    printer->options = *options;
    printer->metrics = metric_table_new(layout, options->keys);
    for (size_t i = 0; !error && i < layout->region_count; i++)
        error =
            printer_new(&printer->regions[i], file, layout->regions[i].layout, options, failure);
    if (error || (error = choose_order(printer, failure))) {
        printer_free(printer);
        return error;
    }
    *out = printer;
    return 0;
}

void printer_free(struct printer *printer)
{
    if (!printer)
        return;
    for (size_t i = 0; i < LAYOUT_MAX_REGIONS; i++)
        printer_free(printer->regions[i]);
    metric_table_free(printer->metrics);
    free(printer);
}

static void write_json_header(const struct printer *printer)
{
    if (!printer->printed && !printer->metrics->layout->region)
        header_line_write(printer->out, printer->metrics->layout, printer->options.keys);
}

void printer_write_json(const struct printer *printer, const struct listing *listing)
{
    write_json_header(printer);
    printer_write_regions(printer, listing->snapshot);
    for (size_t i = 0; i < listing->count; i++)
        row_line_write(printer->out, listing->snapshot, listing->rows[i],
                       (struct line_style){.keys = printer->options.keys});
}

static void write_snapshot(const struct printer *printer, const struct snapshot *snapshot)
{
    size_t usual = printer->options.keys == KEY_CPU ? 0 : TABLE_LIMIT;
    struct ranking ranking;

    ranking_make(&ranking, snapshot, &printer->order,
                 print_limit(&printer->options, usual, snapshot->row_count));
    const struct row *closing[] = {ranking.other, snapshot->unattributed, snapshot->outside,
                                   snapshot->idle, snapshot->total};

    ranking.rows =
        memory_resize(ranking.rows, ranking.count + ARRAY_SIZE(closing), sizeof(*closing));
    struct listing listing = {snapshot, ranking.rows, ranking.count, ranking.cut};

    for (size_t i = 0; i < ARRAY_SIZE(closing); i++)
        if (closing[i])
            listing.rows[listing.count++] = closing[i];
    printer->options.format->write_rows(printer, &listing);
    ranking_release(&ranking);
}

void printer_write_regions(const struct printer *printer, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->layout->region_count; i++) {
        printer->regions[i]->printed = printer->printed + i; /* they share CSV's headings */
        write_snapshot(printer->regions[i], snapshot->regions[i]);
    }
}

int printer_print(struct printer *printer, const struct snapshot *snapshot, struct failure *failure)
{
    write_snapshot(printer, snapshot);
    printer->printed++;
    losses_add(&printer->lost, &snapshot->lost);
    cost_add(&printer->cost, &snapshot->cost);
    return records_flush(printer->out, failure);
}

int printer_finish(struct printer *printer, struct failure *failure)
{
    if (printer->options.format->has_context) {
        write_json_header(printer);
        end_line_write(printer->out, &printer->lost, &printer->cost);
    }
    /* CSV has no place for prose, and a warning mustn't land in the middle of it. */
    if (printer->options.format->one_table && fileno(printer->out) != fileno(stderr))
        printer_warn_of_losses(&printer->lost);
    return records_flush(printer->out, failure);
}
