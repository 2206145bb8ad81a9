#include "view/export/html/page_data.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/profile_summary.h"
#include "analysis/sampled_counts.h"
#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/time_range.h"
#include "metric/ranking.h"
#include "view/export/call_tree.h"
#include "view/export/html/history.h"

#define MAX_TASKS 40
#define MAX_SERIES 6
#define MIN_SERIES_SHARE 0.01
#define MAX_FUNCTIONS 25
/* Narrower frames are left out, which bounds the size of the page. */
#define MIN_FRAME_SHARE 1e-4

#define pack(...) ((json_t *)memory_check(json_pack(__VA_ARGS__)))

static json_t *text(const char *bytes)
{
    if (!bytes)
        return json_null();
    char *shown = text_for_terminal(bytes);
    json_t *string = memory_check(json_string(shown));

    free(shown);
    return string;
}

static json_t *number(double value)
{
    return isfinite(value) ? memory_check(json_real(value)) : json_null();
}

static json_t *mark_of(unsigned flags)
{
    return text((char[]){flags ? metric_mark((struct value){.flags = flags}) : '\0', '\0'});
}

static json_t *value_data(struct value value)
{
    if (value.missing)
        return pack("{so}", "missing", text(value.missing));
    return pack("{so so}", "value", number(value.number), "mark", mark_of(value.flags));
}

static json_t *name_data(const struct row *row, unsigned keys)
{
    char *name = row_name(row, keys);
    json_t *data = text(name);

    free(name);
    return data;
}

static json_t *bar_data(const struct measures *measures, size_t kind)
{
    const struct kind_measures *own = &measures->kinds[kind];
    json_t *parts = pack("[]");

    for (size_t i = 0; i < own->topdown.part_count; i++) {
        const struct part *part = own->topdown.parts[i].part;

        json_array_append_new(parts, pack("{ss ss? so}", "name", part->name, "parent",
                                          part->parent ? part->parent->name : NULL, "value",
                                          number(own->topdown.parts[i].value)));
    }
    return pack("{so ss so sb so}", "core",
                text(measures->layout->kind_count > 1 ? measures->layout->kinds[kind].name : NULL),
                "family", topdown_family_names[own->topdown.family], "mark",
                mark_of(own->topdown_flags), "invalid", own->topdown.invalid, "parts", parts);
}

static json_t *task_data(const struct snapshot *totals, const struct row *row, unsigned keys)
{
    const struct layout *layout = totals->layout;
    int id = keys & KEY_THREAD ? row->who.tid : row->who.pid;
    json_t *bars = pack("[]");
    struct measures measures;

    measure_row(&measures, layout, row, totals->interval_ns);
    for (size_t kind = 0; kind < layout->kind_count; kind++)
        if (!measures.kinds[kind].topdown.missing && measures.kinds[kind].topdown.part_count)
            json_array_append_new(bars, bar_data(&measures, kind));
    json_t *data = pack(
        "{so sb si so so so so so so so so}", "name", name_data(row, keys), "summary",
        row->type != ROW_TASK, "id", id, "cpu_ns", number(row->usage.cpu_ns), "cpu_mark",
        mark_of(measure_usage(row, row->usage.cpu_ns).flags), "wait_ns",
        number(layout->wait_missing.text ? NAN : (double)row->usage.wait_ns), "switches",
        number(row->usage.switches), "faults", number(row->usage.faults), "ipc",
        value_data(measures.ipc), "bars", bars, "bars_missing", text(measures.topdown_missing));

    if (layout->off_cpu) {
        json_object_set_new(data, "sleep_ns", number(row->usage.sleep_ns));
        json_object_set_new(data, "blocked_ns", number(row->usage.blocked_ns));
    }
    return data;
}

static json_t *series_data(const struct export_job *job, const struct row *row)
{
    struct history_point points[HISTORY_MAX_POINTS];
    size_t count = history_of(job->history, row, points);
    json_t *list = pack("[]");

    for (size_t i = 0; i < count; i++) {
        const struct history_point *point = &points[i];
        double end = (double)(int64_t)(point->time - job->start) / NS_PER_S;

        json_array_append_new(list, pack("{so so so so so}", "end", number(end), "seconds",
                                         number((double)point->interval_ns / NS_PER_S), "cpu",
                                         number(point->known ? 100 * point->cpus : NAN), "ipc",
                                         number(point->ipc.missing ? NAN : point->ipc.number),
                                         "mark", mark_of(point->ipc.flags)));
    }
    return pack("{so si so}", "name", name_data(row, job->options->keys), "id",
                job->options->keys & KEY_THREAD ? row->who.tid : row->who.pid, "points", list);
}

static void add_tasks(json_t *page, const struct export_job *job, const struct snapshot *totals)
{
    unsigned keys = job->options->keys;
    json_t *tasks = pack("[]"), *series = pack("[o]", series_data(job, totals->total));
    struct ranking ranking;

    ranking_make(&ranking, totals, NULL, MAX_TASKS);
    for (size_t i = 0; i < ranking.count; i++) {
        json_array_append_new(tasks, task_data(totals, ranking.rows[i], keys));
        if (i < MAX_SERIES && ranking.count > 1 &&
            (double)ranking.rows[i]->usage.cpu_ns >=
                MIN_SERIES_SHARE * (double)totals->total->usage.cpu_ns)
            json_array_append_new(series, series_data(job, ranking.rows[i]));
    }
    const struct row *sums[] = {ranking.other, totals->unattributed, totals->total};
    for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
        if (sums[i] && (sums[i]->usage.cpu_ns || sums[i] == totals->total))
            json_array_append_new(tasks, task_data(totals, sums[i], keys));
    json_object_set_new(page, "id_name", text(keys & KEY_THREAD ? "TID" : "PID"));
    json_object_set_new(page, "tasks", tasks);
    json_object_set_new(page, "series", series);
    ranking_release(&ranking);
}

/* What several sampled events say of some code, as [words, largest part]; else null. */
static json_t *counts_data(const struct profile_setup *setup, const struct profile_weight *weight)
{
    struct sampled_topdown sampled = sampled_topdown(setup, weight);
    const struct part *largest = sampled_topdown_largest(&sampled);
    char *words = sampled_counts_describe(setup, weight);
    json_t *data =
        words ? pack("[o s?]", text(words), largest ? largest->name : NULL) : json_null();

    free(words);
    return data;
}

/* Depth first, as [depth, name, kind, period, samples, IPC, counts]. */
static json_t *frames_data(const struct profile *profile, unsigned keys)
{
    static const char *const kinds[] = {
        [FRAME_TASK] = "task",           [FRAME_USER] = "user",       [FRAME_KERNEL] = "kernel",
        [FRAME_GENERATED] = "generated", [FRAME_UNNAMED] = "unnamed", [FRAME_INLINED] = "inlined",
    };
    struct call_tree *tree = call_tree_new(profile, keys);
    json_t *frames = pack("[]");
    bool wide = true;

    for (const struct call_node *node = &tree->root; (node = call_tree_next(node, wide));) {
        wide = (double)node->total.period >= MIN_FRAME_SHARE * (double)tree->root.total.period;
        if (wide)
            json_array_append_new(frames,
                                  pack("[i o s o o o o]", (int)node->depth, text(node->name),
                                       kinds[node->kind], number(node->total.period),
                                       number(node->total.samples),
                                       number(sampled_ipc_number(&profile->setup, &node->total)),
                                       counts_data(&profile->setup, &node->total)));
    }
    call_tree_free(tree);
    return frames;
}

static json_t *profile_data(const struct profile *profile, unsigned keys)
{
    if (!profile || !profile->samples.count)
        return json_null();
    struct function_summary summary = profile_summarize_functions(profile);
    json_t *functions = pack("[]");

    for (size_t i = 0; i < summary.count && i < MAX_FUNCTIONS; i++) {
        const struct function_entry *entry = &summary.entries[i];
        char *name =
            memory_printf("%s%s", entry->function->name, profile_function_remark(entry->function));

        if (entry->self.samples)
            json_array_append_new(
                functions, pack("{so so so so so so so}", "name", text(name), "file",
                                text(profile_binary_name(entry->function->binary)), "share",
                                number(entry->share), "inclusive", number(entry->inclusive_share),
                                "samples", number(entry->self.samples), "ipc",
                                number(sampled_ipc_number(&profile->setup, &entry->self)), "counts",
                                counts_data(&profile->setup, &entry->self)));
        free(name);
    }
    free(summary.entries);
    return pack("{so sb so so so so so so}", "event", text(profile->setup.event), "stacks",
                profile->setup.stacks, "samples", number(summary.total.samples), "period",
                number(summary.total.period), "lost_samples", number(profile->lost.samples),
                "lost_stacks", number(profile->lost.stacks), "functions", functions, "frames",
                frames_data(profile, keys));
}

/* Takes `bytes`. */
static json_t *taken_text(char *bytes)
{
    json_t *string = text(bytes);

    free(bytes);
    return string;
}

static json_t *off_cpu_data(const struct profile *profile, const struct export_options *options)
{
    struct sleep_summary summary = sleeps_summarize(profile, options->idle);
    struct profile *weighed = sleeps_as_samples(profile, options->idle);
    json_t *lines = pack("[]");

    for (const struct sleep_line *line = summary.lines;
         line && line < summary.lines + MIN(summary.kept, MAX_FUNCTIONS); line++)
        json_array_append_new(
            lines,
            pack("{ss so so sb so so so}", "cause", sleep_cause_names[line->cause], "ns",
                 number(line->amounts.ns), "share",
                 number((double)line->amounts.ns / (double)summary.total.ns), "sampled",
                 line->amounts.variance > 0, "task", taken_text(sleep_line_task(line)), "wakers",
                 taken_text(sleep_line_wakers(line)), "place", taken_text(sleep_line_place(line))));
    json_t *data =
        pack("{so so so so}", "lines", lines, "idle_ns", number(summary.left_out_ns), "lost",
             number(profile->lost.sleeps), "profile", profile_data(weighed, options->keys));

    profile_free(weighed);
    sleep_summary_release(&summary);
    return data;
}

json_t *page_data_new(const struct export_job *job)
{
    const struct snapshot *totals = history_totals(job->history);
    const struct layout *layout = totals->layout;
    json_t *notes = pack("[]"), *marks = pack("{}");
    char started[TIME_TEXT_SIZE];

    for (size_t i = 0; i < layout->note_count; i++)
        json_array_append_new(notes, text(layout->notes[i]));
    for (size_t i = 0; i < FLAG_COUNT; i++)
        json_object_set_new(marks, (char[]){flag_names[i].mark, '\0'},
                            json_sprintf("%s: %s", flag_names[i].name, flag_names[i].meaning));
    json_t *page = pack(
        "{so so so so so so so so so so so so so}", "title", text(job->options->title), "target",
        text(layout->target), "cpu_model", text(layout->cpu_model), "arch", text(layout->arch),
        "started", text(time_format(started, job->start, false)), "interval_ns",
        number(totals->interval_ns), "comm", text(job->options->comm), "ipc_missing",
        text(measure_ipc_missing(layout)), "topdown_missing", text(measure_topdown_missing(layout)),
        "lost_tasks", number(totals->lost.tasks), "notes", notes, "marks", marks, "profile",
        profile_data(job->profile, job->options->keys));
    json_object_set_new(page, "hidden_switches", number(totals->lost.hidden_switches));
    if (job->profile && job->profile->setup.sleeps)
        json_object_set_new(page, "off_cpu", off_cpu_data(job->profile, job->options));
    add_tasks(page, job, totals);
    return page;
}
