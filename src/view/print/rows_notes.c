/* The lines under a table. */
#include "view/print/printer_internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/advice.h"
#include "analysis/drill_down.h"
#include "base/text.h"
#include "view/print/footnotes.h"
#include "view/print/table.h"

#define MAX_REASONS 6
#define ADVISED_ROWS 3
#define MIB (1024.0 * 1024.0)

static void print_units(FILE *out, const struct layout *layout)
{
    char *units = NULL;

    for (size_t i = 0; i < layout->metric_count; i++)
        if (layout->metrics[i].unit && !layout->metrics[i].missing.text)
            text_append(&units, ", ", "%s (%s)", layout->metrics[i].name, layout->metrics[i].unit);
    if (units)
        table_print_note(out, "Units: %s", units);
    free(units);
}

static void print_run_notes(FILE *out, const struct layout *layout)
{
    struct footnotes notes = {0};

    if (layout->ipc_missing.code != REASON_NOT_ASKED)
        footnotes_add_gap(&notes, "IPC", measure_ipc_missing(layout));
    if (layout->topdown_missing.code != REASON_NOT_ASKED)
        footnotes_add_gap(&notes, "topdown", measure_topdown_missing(layout));
    footnotes_add_gap(&notes, "wait", layout->wait_missing.text);
    for (size_t e = 0; e < layout->event_count; e++)
        if (!layout->events[e].implied)
            footnotes_add_gap(&notes, layout->events[e].name, layout->events[e].missing.text);
    for (size_t i = 0; i < layout->metric_count; i++)
        footnotes_add_gap(&notes, layout->metrics[i].name, layout->metrics[i].missing.text);
    footnotes_print(&notes, out);
    print_units(out, layout);
    for (size_t i = 0; i < layout->note_count; i++)
        table_print_note(out, "%s", layout->notes[i]);
}

struct legend {
    unsigned flags;
    const char *reasons[MAX_REASONS];
    size_t reason_count;
};

static void legend_add(struct legend *legend, const char *reason)
{
    for (size_t i = 0; reason && i < legend->reason_count; i++)
        if (!strcmp(legend->reasons[i], reason))
            return;
    if (reason && legend->reason_count < MAX_REASONS)
        legend->reasons[legend->reason_count++] = reason;
}

static void print_legend(const struct printer *printer, const struct listing *listing)
{
    const struct snapshot *snapshot = listing->snapshot;
    struct legend legend = {0};
    struct measures measures;

    for (size_t r = 0; r < listing->count; r++) {
        measure_row(&measures, snapshot->layout, listing->rows[r], snapshot->interval_ns);
        legend.flags |= measures.flags;
        for (size_t i = 0; i < printer->metrics->count; i++) {
            const struct metric *metric = &printer->metrics->metrics[i];

            if (metric->group <= GROUP_USAGE || metric->missing || metric->kind != ALL_KINDS ||
                metric->priority >= METRIC_OPTIONAL)
                continue;
            struct value value = metric_value(metric, &measures);

            legend_add(&legend, value.missing);
            legend.flags |= value.flags & FLAG_INVALID;
        }
    }
    for (size_t i = 0; i < legend.reason_count; i++)
        table_print_note(printer->out, "- not measured: %s", legend.reasons[i]);
    if (snapshot->layout->region)
        legend.flags &= ~FLAG_ESTIMATED; /* which has another cause there */
    footnotes_print(&(struct footnotes){.flags = legend.flags}, printer->out);
}

static void print_loss(FILE *out, uint64_t times, const char *what, const char *remedy)
{
    char line[256];

    if (!times)
        return;
    snprintf(line, sizeof(line), "%s %" PRIu64 " time%s%s", what, times, times == 1 ? "" : "s",
             remedy);
    if (out)
        table_print_note(out, "Warning: %s", line);
    else
        failure_warn("%s", line);
}

/* To `out`, or as warnings if that is NULL. */
static void print_losses(FILE *out, const struct losses *lost)
{
    print_loss(out, lost->tasks, "there was no room for a task",
               ", so its counts went to \"unattributed\"; raise --max-tasks");
    print_loss(out, lost->cgroups, "a cgroup's path was too long, or there was no room for it,",
               ", so its rows have its number and may lack their container; --max-tasks adds room");
    print_loss(out, lost->command_lines, "there was no room for a command line",
               ", so a short task may have none; raise --max-tasks");
    print_loss(out, lost->samples, "a sample was lost", "; sample less often, with -F or -c");
}

/* Times don't suffer from a hidden switch, and the counts that do have their marks. */
static void print_hidden(FILE *out, const struct snapshot *snapshot)
{
    if (snapshot->lost.hidden_switches && snapshot->layout->reading_count)
        table_print_note(out,
                         "The kernel hid %" PRIu64 " of the switches. The counts around those are "
                         "unattributed, and aren't in the total.",
                         snapshot->lost.hidden_switches);
}

void printer_warn_of_losses(const struct losses *lost)
{
    print_losses(NULL, lost);
}

static void print_cost(FILE *out, const struct snapshot *snapshot)
{
    const struct cost *cost = &snapshot->cost;
    char loader[METRIC_CELL_SIZE], bpf[METRIC_CELL_SIZE], switches[METRIC_CELL_SIZE];
    char in_kernel[96] = "";

    if (!snapshot->interval_ns || !(cost->loader_cpu_ns || cost->bpf_ns))
        return;
    metric_format(switches, UNIT_COUNT, (struct value){.number = (double)cost->switches});
    if (cost->bpf_ns)
        snprintf(in_kernel, sizeof(in_kernel), ", ~%s in %s switches",
                 metric_format_ns(bpf, cost->bpf_ns), switches);
    table_print_note(out, "bpfpmu's cost: %.2f%% of a CPU (%s reading%s), %.1f MiB",
                     100.0 * ((double)cost->loader_cpu_ns + (double)cost->bpf_ns) /
                         (double)snapshot->interval_ns,
                     metric_format_ns(loader, cost->loader_cpu_ns), in_kernel,
                     ((double)cost->resident_bytes + (double)cost->kernel_bytes) / MIB);
}

/* On a hybrid CPU, it is about the kind of core that the row spent most cycles on. */
static bool print_advice_line(const struct printer *printer, const struct snapshot *snapshot,
                              const struct row *row)
{
    const struct layout *layout = snapshot->layout;
    struct measures measures;

    measure_row(&measures, layout, row, snapshot->interval_ns);
    size_t kind = measure_busiest_kind(&measures) - measures.kinds;
    struct advice_evidence evidence = {row->usage.cpu_ns, 1,
                                       measures.kinds[kind].topdown_flags | row->flags};

    if (evidence.flags & FLAG_SCALED)
        evidence.coverage = measure_coverage(layout, row);
    char *advice = advice_line(&measures.kinds[kind].topdown, &evidence);

    if (!advice)
        return false;
    char *deeper = drill_down_advice(&measures);
    char *name = row_name(row, printer->options.keys), id[16] = "";
    bool hybrid = layout->kind_count > 1;

    if (row->who.pid)
        snprintf(id, sizeof(id), " (%d)", row->who.tid ? row->who.tid : row->who.pid);
    table_print_note(printer->out, "%s%s%s%s: %s", name, id, hybrid ? " on " : "",
                     hybrid ? layout->kinds[kind].name : "", deeper ?: advice);
    free(deeper);
    free(name);
    free(advice);
    return true;
}

static void print_advice(const struct printer *printer, const struct listing *listing)
{
    struct ranking busiest;
    bool printed = false;

    ranking_make(&busiest, listing->snapshot, NULL, ADVISED_ROWS);
    for (size_t i = 0; i < busiest.count; i++)
        printed |= print_advice_line(printer, listing->snapshot, busiest.rows[i]);
    ranking_release(&busiest);
    if (printed)
        fputc('\n', printer->out);
}

void printer_write_notes(const struct printer *printer, const struct listing *listing)
{
    fputc('\n', printer->out);
    if (printer->options.advice)
        print_advice(printer, listing);
    print_legend(printer, listing);
    if (!printer->printed)
        print_run_notes(printer->out, listing->snapshot->layout);
    print_losses(printer->out, &listing->snapshot->lost);
    print_hidden(printer->out, listing->snapshot);
    print_cost(printer->out, listing->snapshot);
}

void printer_write_region_notes(const struct printer *printer, const struct listing *listing)
{
    const struct row *total = listing->snapshot->total;
    const struct usage *usage = &total->usage;
    char cost[METRIC_CELL_SIZE];

    fputc('\n', printer->out);
    if (!usage->calls && !usage->unfinished_calls) {
        table_print_note(printer->out, "No call ended in this time.");
        return;
    }
    if (printer->options.advice)
        print_advice(printer, listing);
    print_legend(printer, listing);
    if (usage->probe_ns && usage->calls)
        table_print_note(
            printer->out,
            "The probes' own cost, %s a call, has been taken off. ~ marks where that is over 1%%.",
            metric_format_ns(cost, usage->probe_ns / usage->calls));
    if (row_calls_are_too_short(total))
        table_print_note(
            printer->out,
            "Warning: %s is too short to measure beside its probes. Its calls and "
            "system calls are exact; for times and cycles, probe a caller or sample it.",
            listing->snapshot->layout->region->name);
    if (usage->unfinished_calls)
        table_print_note(
            printer->out,
            "Warning: %" PRIu64 " more call%s began, but never reached a probed end, and "
            "aren't counted: through an exception, longjmp, exit or indirect tail call.",
            usage->unfinished_calls, usage->unfinished_calls == 1 ? "" : "s");
    print_loss(printer->out, listing->snapshot->lost.tasks, "there was no room for a call",
               ", so it wasn't counted; raise --max-tasks");
}
