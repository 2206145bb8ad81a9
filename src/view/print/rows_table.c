/* Rows as tables for people. Which columns are shown depends on the page's width and never on the
 * values, so every interval of a run has the same ones. */
#include "view/print/printer_internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/time_range.h"
#include "view/print/table.h"

#define GAP 2
#define NAME_WIDTH 15
#define PATH_WIDTH 32
#define WHOLE_COUNT_WIDTH 13 /* 9,999,999,999 */
#define MAX_WHOLE_COUNT 1e18

/* One of the tables that list the same rows, where a single one would be too wide. */
struct panel {
    const struct printer *printer;
    const struct metric **columns;
    size_t count;
};

/* Calls, and the events that the user asked for, keep all their digits in a table of totals. */
static bool is_whole(const struct printer *printer, const struct metric *metric)
{
    return (metric->group == GROUP_EVENT ||
            (metric->traits & TRAIT_REGION && metric->unit == UNIT_COUNT)) &&
           !metric->priority && !printer->options.repeating;
}

static size_t usual_width(const struct printer *printer, const struct metric *metric)
{
    static const size_t widths[] = {
        [UNIT_TEXT] = 0,  [UNIT_ID] = 7,    [UNIT_COUNT] = 5, [UNIT_NS] = 6,    [UNIT_PERCENT] = 5,
        [UNIT_SHARE] = 5, [UNIT_RATIO] = 4, [UNIT_REAL] = 6,  [UNIT_BYTES] = 5,
    };
    size_t width = is_whole(printer, metric) ? WHOLE_COUNT_WIDTH : widths[metric->unit];
    size_t heading = strlen(metric->heading);

    if (metric->unit == UNIT_ID && metric->index == offsetof(struct identity, last_cpu))
        width = 0;
    return width > heading ? width : heading;
}

static size_t panel_width(const struct panel *panel)
{
    unsigned keys = panel->printer->options.keys;
    size_t width = keys & (KEY_CGROUP | KEY_CONTAINER) ? PATH_WIDTH : NAME_WIDTH;

    for (size_t i = 0; i < panel->count; i++)
        width += usual_width(panel->printer, panel->columns[i]) + GAP;
    return width;
}

static bool is_key(const struct metric *metric)
{
    return metric->unit == UNIT_ID && !metric->priority;
}

static bool is_sorted_by(const struct printer *printer, const struct metric *metric)
{
    return printer->options.sort && metric == printer->order.metric;
}

typedef bool (*column_test)(const struct printer *printer, const struct metric *metric);

static bool is_main(const struct printer *printer, const struct metric *metric)
{
    return is_sorted_by(printer, metric) || (metric->priority < METRIC_OPTIONAL &&
                                             metric->level <= 1 && metric->group != GROUP_PER_CALL);
}

static bool is_event_or_formula(const struct printer *printer, const struct metric *metric)
{
    return metric->group >= GROUP_FORMULA && is_main(printer, metric);
}

static bool is_main_but_no_event(const struct printer *printer, const struct metric *metric)
{
    return is_main(printer, metric) && !is_event_or_formula(printer, metric);
}

static bool is_below_level_1(const struct printer *printer, const struct metric *metric)
{
    (void)printer;
    return metric->level > 1 && metric->kind == ALL_KINDS;
}

static bool is_per_call(const struct printer *printer, const struct metric *metric)
{
    (void)printer;
    return metric->group == GROUP_PER_CALL && metric->priority < METRIC_OPTIONAL;
}

static void remove_column(struct panel *panel, size_t index)
{
    panel->count--;
    memmove(&panel->columns[index], &panel->columns[index + 1],
            (panel->count - index) * sizeof(*panel->columns));
}

/* Drops the least wanted of the columns that nobody asked for. */
static bool drop_column(struct panel *panel)
{
    size_t worst = panel->count;

    for (size_t i = 0; i < panel->count; i++) {
        const struct metric *metric = panel->columns[i];

        if (metric->priority && !metric->level && !is_sorted_by(panel->printer, metric) &&
            (worst == panel->count || metric->priority >= panel->columns[worst]->priority))
            worst = i;
    }
    if (worst == panel->count)
        return false;
    remove_column(panel, worst);
    return true;
}

static void add_whole_count(struct table *table, struct value value)
{
    char digits[32], grouped[48], *out = grouped;
    int length = snprintf(digits, sizeof(digits), "%.0f", value.number);

    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    *out = '\0';
    table_add_marked(table, grouped, metric_mark(value));
}

/* With a `kind`, the line is that kind of core's part of the row above it. */
static void add_cell(struct table *table, const struct printer *printer, struct metric metric,
                     const struct measures *measures, int kind)
{
    bool per_kind = metric.group == GROUP_IPC || metric.group == GROUP_TOPDOWN;

    if (kind != ALL_KINDS && per_kind && metric.kind == ALL_KINDS)
        metric.kind = kind;
    struct value value = metric_value(&metric, measures);
    /* These have no meaning here, which is not the same as unmeasured. */
    bool blank = (value.missing && metric.group <= GROUP_USAGE) ||
                 (kind != ALL_KINDS && metric.kind != kind);

    if (blank)
        table_add_text(table, "");
    else if (is_whole(printer, &metric) && !value.missing && value.number == round(value.number) &&
             value.number < MAX_WHOLE_COUNT)
        add_whole_count(table, value);
    else
        table_add_value(table, metric.unit, value);
}

static void describe_flags(char **text, const struct measures *measures)
{
    const char *before = "  (";
    double coverage = measure_coverage(measures->layout, measures->row);
    double gap = measure_gap(measures->layout, measures->row);

    for (size_t i = 0; i < FLAG_COUNT; i++) {
        if (!(measures->flags & flag_names[i].flag))
            continue;
        double error =
            measure_worst_error(measures, flag_names[i].flag & (FLAG_ESTIMATED | FLAG_SCALED));

        text_append(text, before, "%s", flag_names[i].name);
        if (error > 0)
            text_append(text, " ", "±%.1f%%", ceil(error * 1000) / 10);
        if (flag_names[i].flag == FLAG_SCALED)
            text_append(text, " ", "from %.0f%%", fmin(coverage * 100, 99));
        if (flag_names[i].flag == FLAG_PARTIAL && gap > 0 && !(measures->row->flags & FLAG_PARTIAL))
            text_append(text, " ", "by %.1f%%", ceil(gap * 1000) / 10);
        before = ", ";
    }
    text_append(text, "", ")");
}

static size_t kinds_run(const struct measures *measures)
{
    size_t count = 0;

    for (size_t k = 0; k < measures->layout->kind_count; k++)
        count += measures->kinds[k].ran;
    return count;
}

static void add_name(struct table *table, const struct printer *printer,
                     const struct listing *listing, const struct measures *measures)
{
    const struct layout *layout = measures->layout;
    const struct row *row = measures->row;
    char *name = row_name(row, printer->options.keys);

    if (row->type == ROW_OTHER && listing->cut)
        text_append(&name, " ", "%zu more; --limit 0 shows all", listing->cut);
    for (size_t k = 0; layout->kind_count > 1 && k < layout->kind_count; k++)
        if (measures->kinds[k].ran && kinds_run(measures) == 1)
            text_append(&name, " ", "on %s", layout->kinds[k].name);
    if (measures->flags)
        describe_flags(&name, measures);
    table_take_text(table, name);
}

static bool shows_commands(const struct printer *printer)
{
    return printer->metrics->layout->extras & EXTRA_COMMAND_LINE &&
           printer->options.keys & KEYS_OF_ONE_PROCESS;
}

static void add_command(struct table *table, const struct printer *printer,
                        const struct identity *who)
{
    if (!shows_commands(printer))
        return;
    table_add_text(table, who->user ?: "");
    table_add_text(table, who->cmdline ?: "");
}

static void add_row(struct table *table, const struct panel *panel, const struct listing *listing,
                    const struct row *row, bool by_kind)
{
    const struct layout *layout = listing->snapshot->layout;
    struct measures measures;

    measure_row(&measures, layout, row, listing->snapshot->interval_ns);
    for (size_t i = 0; i < panel->count; i++)
        add_cell(table, panel->printer, *panel->columns[i], &measures, ALL_KINDS);
    add_name(table, panel->printer, listing, &measures);
    add_command(table, panel->printer, &row->who);
    for (size_t k = 0; by_kind && kinds_run(&measures) > 1 && k < layout->kind_count; k++) {
        if (!measures.kinds[k].ran)
            continue;
        for (size_t i = 0; i < panel->count; i++)
            add_cell(table, panel->printer, *panel->columns[i], &measures, (int)k);
        table_take_text(table, memory_printf("  on %s", layout->kinds[k].name));
        add_command(table, panel->printer, &(struct identity){0});
    }
}

static void print_panel(const struct panel *panel, const struct listing *listing)
{
    struct table *table = table_new();
    bool by_kind = false;

    for (size_t i = 0; i < panel->count; i++) {
        const struct metric *metric = panel->columns[i];

        table_add_column(table, metric->heading, TABLE_RIGHT, usual_width(panel->printer, metric));
        by_kind |= metric->group == GROUP_IPC || metric->group == GROUP_TOPDOWN;
    }
    table_add_column(table, "NAME", TABLE_LEFT, 0);
    if (shows_commands(panel->printer)) {
        table_add_column(table, "OWNER", TABLE_LEFT, 0);
        table_add_column(table, "COMMAND", TABLE_LEFT, 0);
    }
    for (size_t i = 0; i < listing->count; i++)
        add_row(table, panel, listing, listing->rows[i], by_kind);
    fputc('\n', panel->printer->out);
    table_finish(table, panel->printer->out);
}

/* Prints the columns in as many panels as the width takes, each with the keys that lead them. */
static void print_panels(const struct panel *all, const struct listing *listing, size_t width)
{
    struct panel panel = {all->printer, memory_new(all->count, sizeof(*all->columns)), 0};
    size_t keys = 0;

    for (size_t i = 0; i < all->count; i++) {
        keys += is_key(all->columns[i]) && keys == i;
        panel.columns[panel.count++] = all->columns[i];
        if (panel.count > keys + 1 && panel_width(&panel) > width) {
            panel.count--;
            print_panel(&panel, listing);
            panel.count = keys;
            panel.columns[panel.count++] = all->columns[i];
        }
    }
    if (panel.count > keys)
        print_panel(&panel, listing);
    free(panel.columns);
}

static void print_title(const struct printer *printer, const struct snapshot *snapshot)
{
    const struct layout *layout = snapshot->layout;
    char time[TIME_TEXT_SIZE], span[METRIC_CELL_SIZE], cpus[32] = "";

    if (layout->region) {
        fputc('\n', printer->out);
        table_print_note(printer->out, "Inside %s, of %s:", layout->region->name,
                         layout->region->binary);
        return;
    }
    if (printer->printed)
        fputc('\n', printer->out);
    if (layout->cpu_count)
        snprintf(cpus, sizeof(cpus), " on %u CPU%s", layout->cpu_count,
                 layout->cpu_count == 1 ? "" : "s");
    time_format(time, snapshot->time,
                printer->options.repeating && snapshot->interval_ns < NS_PER_S * 9 / 10);
    table_print_note(printer->out, "%s  %s of %s%s%s", time,
                     metric_format_ns(span, snapshot->interval_ns),
                     layout->target ? layout->target : "counts", cpus,
                     layout->user_only     ? ", user mode only"
                     : layout->kernel_only ? ", kernel mode only"
                                           : "");
}

/* Returns whether it fits. */
static bool choose_columns(struct panel *panel, column_test wanted)
{
    const struct metric_table *table = panel->printer->metrics;
    size_t width = table_page_width(panel->printer->out);

    panel->count = 0;
    for (size_t i = 0; i < table->count; i++) {
        const struct metric *metric = &table->metrics[i];

        if (is_key(metric) || (!metric->missing && metric->value && wanted(panel->printer, metric)))
            panel->columns[panel->count++] = metric;
    }
    while (panel_width(panel) > width)
        if (!drop_column(panel))
            return false;
    return true;
}

void printer_write_table(const struct printer *printer, const struct listing *listing)
{
    struct panel panel = {printer, memory_new(printer->metrics->count, sizeof(*panel.columns)), 0};
    /* A script wants each row on one line. */
    size_t fold = isatty(fileno(printer->out)) ? table_page_width(printer->out) : SIZE_MAX;

    print_title(printer, listing->snapshot);
    if (!choose_columns(&panel, is_main) && fold != SIZE_MAX) {
        choose_columns(&panel, is_main_but_no_event);
        print_panels(&panel, listing, fold);
        choose_columns(&panel, is_event_or_formula);
    }
    print_panels(&panel, listing, fold);
    choose_columns(&panel, is_below_level_1);
    print_panels(&panel, listing, fold);
    choose_columns(&panel, is_per_call);
    print_panels(&panel, listing, fold);
    free(panel.columns);
    printer_write_regions(printer, listing->snapshot);
    if (listing->snapshot->layout->region)
        printer_write_region_notes(printer, listing);
    else
        printer_write_notes(printer, listing);
}
