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

int printer_new(struct printer **out, FILE *file, const struct layout *layout,
                const struct print_options *options, struct failure *failure)
{
    struct printer *printer = memory_new(1, sizeof(*printer));
    bool only_cpus = options->keys == KEY_CPU;

    printer->out = file;
    printer->options = *options;
    printer->metrics = metric_table_new(layout, options->keys);
    int error = ranking_parse_order(&printer->order, printer->metrics,
                                    !options->sort && only_cpus ? "cpu" : options->sort, failure);

    if (error) {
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
    metric_table_free(printer->metrics);
    free(printer);
}

static void write_json_header(const struct printer *printer)
{
    if (!printer->printed)
        header_line_write(printer->out, printer->metrics->layout, printer->options.keys);
}

void printer_write_json(const struct printer *printer, const struct listing *listing)
{
    write_json_header(printer);
    for (size_t i = 0; i < listing->count; i++)
        row_line_write(printer->out, listing->snapshot, listing->rows[i],
                       (struct line_style){.keys = printer->options.keys});
}

int printer_print(struct printer *printer, const struct snapshot *snapshot, struct failure *failure)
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
    printer->printed++;
    losses_add(&printer->lost, &snapshot->lost);
    cost_add(&printer->cost, &snapshot->cost);
    ranking_release(&ranking);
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
