/* Why tasks were off the CPU. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/sleeps.h"
#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/print/profile.h"
#include "view/print/records.h"
#include "view/print/table.h"

#define IDLE_LINES 5
#define SLIGHT_ERROR 0.001

static struct value time_of(const struct sleep_amounts *amounts)
{
    double error = 2 * sqrt((double)amounts->variance) * NS_PER_US / (double)(amounts->ns ?: 1);

    return (struct value){.number = (double)amounts->ns,
                          .error = error,
                          .flags = error >= SLIGHT_ERROR ? FLAG_ESTIMATED : 0};
}

static double share_of(const struct sleep_summary *summary, uint64_t ns)
{
    return (double)ns / (double)(summary->total.ns ?: 1);
}

/* Returns the flags of the times. */
static unsigned print_lines(FILE *out, const struct sleep_summary *summary, size_t first,
                            size_t end)
{
    static const char *const numbers[] = {"%TIME", "TIME", "SLEEPS", "THREADS", "PID"};
    static const char *const words[] = {"CAUSE", "TASK", "WOKEN BY", "WHERE <- CALLER"};
    struct table *table = table_new();
    unsigned flags = 0;

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        table_add_column(table, numbers[i], TABLE_RIGHT, 6);
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        table_add_column(table, words[i], TABLE_LEFT, 0);
    for (size_t i = first; i < end; i++) {
        const struct sleep_line *line = &summary->lines[i];
        struct value time = time_of(&line->amounts);

        flags |= time.flags;
        table_add_number(table, UNIT_SHARE,
                         i < summary->kept ? share_of(summary, line->amounts.ns) : NAN);
        table_add_value(table, UNIT_NS, time);
        table_add_value(table, UNIT_COUNT,
                        (struct value){.number = (double)line->amounts.count,
                                       .flags = line->amounts.variance ? FLAG_ESTIMATED : 0});
        table_add_number(table, UNIT_COUNT, (double)line->threads);
        table_add_number(table, UNIT_ID, line->is_one_process ? line->who->pid : NAN);
        table_add_text(table, sleep_cause_names[line->cause]);
        table_take_text(table, sleep_line_task(line));
        table_take_text(table, sleep_line_wakers(line));
        table_take_text(table, sleep_line_place(line));
    }
    table_finish(table, out);
    return flags;
}

static int by_time(const void *a, const void *b, void *context)
{
    const struct sleep_amounts *causes = context;

    return ORDER(causes[*(const enum sleep_cause *)b].ns, causes[*(const enum sleep_cause *)a].ns);
}

/* The longest first. Returns how many have any time. */
static size_t order_causes(struct sleep_summary *summary, enum sleep_cause order[SLEEP_CAUSES])
{
    size_t count = 0;

    for (enum sleep_cause cause = 0; cause < SLEEP_CAUSES; cause++)
        if (summary->causes[cause].ns)
            order[count++] = cause;
    qsort_r(order, count, sizeof(*order), by_time, summary->causes);
    return count;
}

static void print_title(FILE *out, struct sleep_summary *summary)
{
    enum sleep_cause order[SLEEP_CAUSES];
    size_t count = order_causes(summary, order);
    char time[METRIC_CELL_SIZE], *list = NULL;

    for (size_t i = 0; i < count; i++)
        text_append(&list, ", ", "%s %.1f%%", sleep_cause_names[order[i]],
                    100 * share_of(summary, summary->causes[order[i]].ns));
    table_print_note(out, "Causes: %s off the CPU%s%s", metric_format_ns(time, summary->total.ns),
                     list ? ": " : "", list ?: "");
    free(list);
}

static void write_table(FILE *out, struct sleep_summary *summary, size_t shown)
{
    size_t idle_end =
        summary->count - summary->kept > IDLE_LINES ? summary->kept + IDLE_LINES : summary->count;
    char time[METRIC_CELL_SIZE];

    print_title(out, summary);
    if (shown && print_lines(out, summary, 0, shown))
        table_print_note(
            out, "~ Short sleeps came too fast to keep each, and were sampled; -j has the errors.");
    if (shown < summary->kept)
        table_print_note(out, "For the other %zu, use --limit.", summary->kept - shown);
    if (summary->kept == summary->count)
        return;
    fputc('\n', out);
    table_print_note(
        out, "Idle, and left out of every share unless you give --idle: %s, the most of it here:",
        metric_format_ns(time, summary->left_out_ns));
    print_lines(out, summary, summary->kept, idle_end);
}

static json_t *amounts_record(const char *type, const struct sleep_summary *summary,
                              enum sleep_cause cause, const struct sleep_amounts *amounts)
{
    return memory_check(json_pack(
        "{ss ss so so so so}", "type", type, "cause", sleep_cause_names[cause], "ns",
        jsonl_count(amounts->ns), "share", jsonl_ratio(share_of(summary, amounts->ns)), "sleeps",
        jsonl_count(amounts->count), "error", jsonl_ratio(time_of(amounts).error)));
}

static void set_text(json_t *record, const char *key, char *text)
{
    json_object_set_new(record, key, jsonl_text(text));
    free(text);
}

static json_t *line_record(const struct sleep_summary *summary, const struct sleep_line *line)
{
    json_t *record = amounts_record("sleep", summary, line->cause, &line->amounts);
    json_t *place = json_array(), *wakers = json_array();

    for (size_t i = 0; i < SLEEP_PLACE_FRAMES && line->place[i]; i++)
        json_array_append_new(place, jsonl_text(line->place[i]->name));
    for (const struct sleep_waker *each = line->wakers; each < line->wakers + line->waker_count;
         each++)
        json_array_append_new(
            wakers, json_pack("{ss so so so so}", "kind", waker_kind_names[each->waker.kind],
                              "comm", jsonl_text(*each->waker.comm ? each->waker.comm : NULL),
                              "pid", each->waker.pid ? json_integer(each->waker.pid) : json_null(),
                              "ns", jsonl_count(each->ns), "sleeps", jsonl_count(each->count)));
    json_object_set_new(record, "blocked_ns", jsonl_count(line->blocked_ns));
    json_object_set_new(record, "idle", json_boolean(line->is_idle));
    set_text(record, "comm", sleep_line_task(line));
    json_object_set_new(record, "pid",
                        line->is_one_process ? json_integer(line->who->pid) : json_null());
    json_object_set_new(record, "threads", jsonl_count(line->threads));
    json_object_set_new(record, "functions", place);
    set_text(record, "where", sleep_line_place(line));
    json_object_set_new(record, "wakers", wakers);
    set_text(record, "woken_by", sleep_line_wakers(line));
    return record;
}

static void write_records(FILE *out, const struct print_options *options,
                          struct sleep_summary *summary, size_t shown)
{
    static const char *const columns[] = {"cause",      "ns",       "share", "sleeps", "error",
                                          "blocked_ns", "idle",     "comm",  "pid",    "threads",
                                          "where",      "woken_by", NULL};
    struct records records = records_start(out, options, columns);
    enum sleep_cause order[SLEEP_CAUSES];
    size_t count = options->format->one_table ? 0 : order_causes(summary, order);

    for (size_t i = 0; i < count; i++)
        records_write(&records,
                      amounts_record("cause", summary, order[i], &summary->causes[order[i]]));
    for (size_t i = 0; i < shown; i++)
        records_write(&records, line_record(summary, &summary->lines[i]));
}

void profile_print_causes(FILE *out, const struct profile *profile,
                          const struct print_options *options)
{
    struct sleep_summary summary = sleeps_summarize(profile, options->idle);
    size_t shown = print_limit(options, PROFILE_TABLE_LIMIT, summary.kept);

    if (options->format->for_people)
        write_table(out, &summary, shown);
    else
        write_records(out, options, &summary, shown);
    sleep_summary_release(&summary);
}
