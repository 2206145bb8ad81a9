#include "view/print/neighbours.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "recording/jsonl/lines.h"
#include "view/print/records.h"
#include "view/print/table.h"

#define TABLE_LIMIT 10
#define SHORT_ID_LENGTH 12

struct neighbour_printer {
    FILE *out;
    struct print_options options;
    struct records records; /* started with the first sum */
    struct neighbours *sum;
    uint64_t time, interval_ns;
};

struct neighbour_printer *neighbour_printer_new(FILE *out, const struct print_options *options)
{
    struct neighbour_printer *printer = memory_new(1, sizeof(*printer));

    printer->out = out;
    printer->options = *options;
    printer->sum = neighbours_new(options->keys);
    return printer;
}

void neighbour_printer_free(struct neighbour_printer *printer)
{
    if (!printer)
        return;
    neighbours_free(printer->sum);
    free(printer);
}

void neighbour_printer_add(struct neighbour_printer *printer, const struct snapshot *snapshot)
{
    neighbours_merge(printer->sum, snapshot->neighbours);
    printer->time = snapshot->time;
    printer->interval_ns += snapshot->interval_ns;
}

/* Its container, or else its cgroup: raw bytes for the caller to free, or NULL. */
static char *place_of(const struct identity *who)
{
    if (who->container && who->pod)
        return memory_printf("%s/%s", who->pod, who->container);
    if (who->container)
        return memory_strdup(who->container);
    if (who->container_id)
        return memory_printf("%.*s", SHORT_ID_LENGTH, who->container_id);
    return memory_strdup(who->cgroup);
}

static char *raw_label(const struct neighbour *neighbour)
{
    static const char *const labels[] = {
        [CAUSE_TASK] = "[unknown]",        [CAUSE_OUTSIDE] = "[outside our PID namespace]",
        [CAUSE_SELF] = "[its own tasks]",  [CAUSE_IDLE] = "[waking an idle CPU]",
        [CAUSE_CPU_LIMIT] = "[CPU limit]", [CAUSE_UNATTRIBUTED] = "[unattributed]",
        [CAUSE_OTHER] = "[other]",
    };

    if (*neighbour->who.process_comm)
        return memory_strdup(neighbour->who.process_comm);
    char *place = place_of(&neighbour->who), *label = place;

    if (place && neighbour->cause == CAUSE_CPU_LIMIT) {
        label = memory_printf("[CPU limit of %s]", place);
        free(place);
    }
    return label ? label : memory_strdup(labels[neighbour->cause]);
}

char *neighbour_label(const struct neighbour *neighbour)
{
    char *name = raw_label(neighbour);
    char *place = *neighbour->who.process_comm ? place_of(&neighbour->who) : NULL;
    char *raw = place && strcmp(place, "/") != 0 ? memory_printf("%s in %s", name, place) : NULL;
    char *label = text_for_terminal(raw ? raw : name);

    free(raw);
    free(place);
    free(name);
    return label;
}

char *neighbours_summary(const struct neighbours *neighbours)
{
    const struct waits *waits = &neighbours->waits;
    uint64_t count = waits_count(waits, 0), all_ns = neighbours_wait_ns(neighbours);
    char all[METRIC_CELL_SIZE], mean[METRIC_CELL_SIZE], longest[METRIC_CELL_SIZE];

    metric_format_ns(all, all_ns);
    if (!count)
        return all_ns ? memory_printf("Waited %s for a CPU, and is still waiting", all)
                      : memory_strdup("Never waited for a CPU");
    return memory_printf(
        "Waited %s for a CPU, %" PRIu64 " time%s: mean %s, longest %s, %.1f%% over 1ms", all, count,
        count == 1 ? "" : "s", metric_format_ns(mean, waits_ns(waits) / count),
        metric_format_ns(longest, waits->longest_ns),
        100.0 * (double)waits_count(waits, WAIT_BUCKET_1MS) / (double)count);
}

/* What is printed: the tasks within the limit, every other cause, and the rest as one. */
struct shown {
    const struct neighbour **list;
    size_t count;
    struct neighbour other;
};

static void choose_shown(struct shown *shown, struct neighbours *sum, size_t limit)
{
    size_t tasks = 0;

    *shown = (struct shown){memory_new(sum->count + 1, sizeof(*shown->list)),
                            .other = {.cause = CAUSE_OTHER}};
    neighbours_sort(sum);
    for (size_t i = 0; i < sum->count; i++) {
        if (sum->list[i]->cause == CAUSE_TASK && limit && ++tasks > limit)
            neighbour_accumulate(&shown->other, sum->list[i]);
        else
            shown->list[shown->count++] = sum->list[i];
    }
    if (shown->other.wait_ns)
        shown->list[shown->count++] = &shown->other;
}

static void print_blame(FILE *out, const struct neighbours *sum, const struct shown *shown)
{
    static const char *const headings[] = {"WAIT", "%SHARE", "TIMES", "LONGEST"};
    struct table *table = table_new();
    bool by_process = sum->keys == KEY_PROCESS;
    double all_ns = (double)neighbours_wait_ns(sum);

    for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
        table_add_column(table, headings[i], TABLE_RIGHT, METRIC_CELL_WIDTH);
    if (by_process)
        table_add_column(table, "PID", TABLE_RIGHT, METRIC_CELL_WIDTH);
    table_add_column(table, "IN THE WAY", TABLE_LEFT, 0);
    table_add_column(table,
                     sum->keys & (KEY_PROCESS | KEY_COMM) && sum->keys != KEY_COMM ? "WHERE" : "",
                     TABLE_LEFT, 0);
    for (size_t i = 0; i < shown->count; i++) {
        const struct neighbour *neighbour = shown->list[i];
        const struct identity *who = &neighbour->who;

        table_add_number(table, UNIT_NS, (double)neighbour->wait_ns);
        table_add_number(table, UNIT_SHARE, (double)neighbour->wait_ns / all_ns);
        table_add_number(table, UNIT_COUNT, (double)neighbour->times);
        table_add_number(table, UNIT_NS, (double)neighbour->longest_ns);
        if (by_process)
            table_take_text(table, who->pid ? memory_printf("%d", who->pid) : NULL);
        table_take_text(table, raw_label(neighbour));
        table_take_text(table, *who->process_comm ? place_of(who) : NULL);
    }
    table_finish(table, out);
}

static void print_lengths(FILE *out, const struct waits *waits)
{
    static const char *const lengths[WAIT_BUCKETS] = {
        "<10us", "<100us", "<1ms", "<10ms", "<100ms", "<1s", "longer",
    };
    struct table *table = table_new();

    table_add_column(table, "LENGTH", TABLE_LEFT, 0);
    for (size_t i = 0; i < WAIT_BUCKETS; i++)
        table_add_column(table, lengths[i], TABLE_RIGHT, METRIC_CELL_WIDTH);
    table_add_text(table, "waits");
    for (size_t i = 0; i < WAIT_BUCKETS; i++)
        table_add_number(table, UNIT_COUNT, (double)waits->counts[i]);
    table_add_text(table, "time");
    for (size_t i = 0; i < WAIT_BUCKETS; i++)
        table_add_number(table, UNIT_NS, (double)waits->ns[i]);
    table_finish(table, out);
}

static void print_table(FILE *out, const struct neighbours *sum, const struct shown *shown)
{
    char *summary = neighbours_summary(sum);

    fputc('\n', out);
    table_print_note(out, "%s", summary);
    free(summary);
    if (shown->count) {
        fputc('\n', out);
        print_blame(out, sum, shown);
    }
    if (waits_count(&sum->waits, 0)) {
        fputc('\n', out);
        print_lengths(out, &sum->waits);
    }
    if (sum->waits.lost)
        table_print_note(out,
                         "Warning: %" PRIu64 " waits weren't followed to their end: the kernel hid "
                         "a switch, or there were more tasks than --max-tasks",
                         sum->waits.lost);
}

static void write_line(struct neighbour_printer *printer, json_t *line)
{
    json_object_set_new(line, "time", jsonl_time(printer->time));
    json_object_set_new(line, "interval_ns", jsonl_count(printer->interval_ns));
    records_write(&printer->records, line);
}

static void write_lines(struct neighbour_printer *printer, const struct shown *shown)
{
    static const char *const columns[] = {
        "type",      "time",           "interval_ns",  "cause",     "pid",
        "comm",      "cgroup",         "container_id", "container", "pod",
        "namespace", "wait_ns",        "share",        "times",     "longest_ns",
        "count",     "share_over_1ms", "lost",         NULL,
    };
    uint64_t all_ns = neighbours_wait_ns(printer->sum);

    if (!printer->records.csv.out)
        printer->records = records_start(printer->out, &printer->options, columns);
    for (size_t i = 0; i < shown->count; i++)
        write_line(printer, neighbour_to_json(shown->list[i], all_ns));
    write_line(printer, waits_to_json(&printer->sum->waits));
}

int neighbour_printer_print(struct neighbour_printer *printer, struct failure *failure)
{
    struct shown shown;

    choose_shown(&shown, printer->sum, print_limit(&printer->options, TABLE_LIMIT, SIZE_MAX));
    if (printer->options.format->for_people)
        print_table(printer->out, printer->sum, &shown);
    else
        write_lines(printer, &shown);
    free(shown.list);
    neighbours_free(printer->sum);
    printer->sum = neighbours_new(printer->options.keys);
    printer->interval_ns = 0;
    return records_flush(printer->out, failure);
}
