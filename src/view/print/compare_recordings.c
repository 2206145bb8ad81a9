#include "view/print/compare_recordings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "view/print/compare_runs.h"
#include "view/print/footnotes.h"
#include "view/print/records.h"
#include "view/print/runs.h"

#define TABLE_LIMIT 10
#define KEY_SIZE 64

static void print_cut(FILE *out, size_t shown, size_t count)
{
    if (shown < count)
        table_print_note(out, "%zu more changed less; --limit 0 shows them.", count - shown);
}

static const char *why_missing(const struct recording_comparison *comparison, size_t figure)
{
    const char *old = comparison->total->figures[OLD][figure].missing;

    return old ? old : comparison->total->figures[NEW][figure].missing;
}

static void add_cpu_change(struct table *table, const struct task_comparison *task)
{
    double old = task->figures[OLD][FIGURE_CPU].number, new = task->figures[NEW][FIGURE_CPU].number;
    char size[METRIC_CELL_SIZE], cell[2 * METRIC_CELL_SIZE];

    snprintf(cell, sizeof(cell), "%s%s",
             new == old  ? ""
             : new > old ? "+"
                         : "-",
             metric_format_ns(size, (uint64_t)fabs(new - old)));
    table_add_text(table, cell);
    snprintf(cell, sizeof(cell), "%+.1f%%", old ? 100 * (new - old) / old : 0);
    table_add_text(table, !old == !new ? cell : new ? "new" : "gone");
}

static void add_task(struct table *table, const struct recording_comparison *comparison,
                     const struct task_comparison *task, struct footnotes *notes)
{
    table_add_text(table, task->name);
    for (size_t figure = 0; figure < comparison->column_count; figure++) {
        for (enum side side = OLD; side < SIDES && !why_missing(comparison, figure); side++) {
            table_add_value(table, comparison->columns[figure].unit, task->figures[side][figure]);
            notes->flags |= task->figures[side][figure].flags;
        }
        if (figure == FIGURE_CPU)
            add_cpu_change(table, task);
    }
}

static void print_tasks(FILE *out, const struct print_options *options,
                        const struct recording_comparison *comparison, struct footnotes *notes)
{
    struct table *table = table_new();
    size_t shown = print_limit(options, TABLE_LIMIT, comparison->task_count);

    table_add_column(table, "TASK", TABLE_LEFT, 0);
    for (size_t figure = 0; figure < comparison->column_count; figure++) {
        if (why_missing(comparison, figure)) {
            footnotes_add_gap(notes, comparison->columns[figure].name,
                              why_missing(comparison, figure));
            continue;
        }
        char *heading = memory_printf("OLD %s", comparison->columns[figure].heading);

        table_add_column(table, heading, TABLE_RIGHT, METRIC_CELL_WIDTH);
        table_add_column(table, "NEW", TABLE_RIGHT, METRIC_CELL_WIDTH);
        free(heading);
        if (figure == FIGURE_CPU) {
            table_add_column(table, "CHANGE", TABLE_RIGHT, METRIC_CELL_WIDTH);
            table_add_column(table, "", TABLE_RIGHT, 0);
        }
    }
    for (size_t i = 0; i < shown; i++)
        add_task(table, comparison, comparison->tasks[i], notes);
    add_task(table, comparison, comparison->total, notes);
    table_finish(table, out);
    print_cut(out, shown, comparison->task_count);
}

static void print_functions(FILE *out, const struct print_options *options,
                            const struct recording_comparison *comparison)
{
    const char *event = comparison->profiles[OLD]->setup.event;
    enum metric_unit unit = strstr(event, "-clock") ? UNIT_NS : UNIT_COUNT;
    size_t shown = print_limit(options, TABLE_LIMIT, comparison->functions.count);
    struct table *table = table_new();

    table_print_note(out, "Functions by %s, with each change as a share of the old total:", event);
    table_add_column(table, "OLD", TABLE_RIGHT, METRIC_CELL_WIDTH);
    table_add_column(table, "NEW", TABLE_RIGHT, METRIC_CELL_WIDTH);
    estimate_add_columns(table, comparison->confidence);
    table_add_column(table, "BINARY", TABLE_LEFT, 0);
    table_add_column(table, "FUNCTION", TABLE_LEFT, 0);
    for (size_t i = 0; i < shown; i++) {
        const struct function_comparison *entry = &comparison->functions.entries[i];
        char *name = profile_function_spell(entry->function, entry->detail);

        for (enum side side = OLD; side < SIDES; side++)
            table_add_value(table, unit, (struct value){.number = round(entry->amounts[side])});
        estimate_add_cells(table, entry->change, false);
        table_add_text(table, profile_binary_name(entry->function->binary));
        table_add_text(table, name);
        free(name);
    }
    table_finish(table, out);
    print_cut(out, shown, comparison->functions.count);
}

static void print_table(FILE *out, const struct print_options *options,
                        const struct recording_comparison *comparison,
                        const char *const paths[SIDES])
{
    struct footnotes notes = {0};
    char duration[METRIC_CELL_SIZE];

    for (enum side side = OLD; side < SIDES; side++)
        table_print_note(out, "%s: %s, %s of %s", side_names[side], paths[side],
                         metric_format_ns(duration, comparison->duration_ns[side]),
                         comparison->layouts[side]->target ?: "unknown tasks");
    table_print_note(out,
                     comparison->per_second ? "Amounts are per second." : "Amounts are totals.");
    fputc('\n', out);
    print_tasks(out, options, comparison, &notes);
    fputc('\n', out);
    if (comparison->functions_missing) {
        footnotes_add_gap(&notes, "functions", comparison->functions_missing);
    } else {
        print_functions(out, options, comparison);
        fputc('\n', out);
        table_print_note(out, "The intervals allow for sampling, but not for how runs vary.");
    }
    footnotes_print(&notes, out);
}

static const char *figure_key(char key[KEY_SIZE], enum side side, const struct metric *column)
{
    snprintf(key, KEY_SIZE, "%s_%s", side_names[side], column->name);
    return key;
}

static json_t *task_line(const struct recording_comparison *comparison, const char *type,
                         const struct task_comparison *task)
{
    json_t *line = jsonl_new(type), *missing = json_object();
    unsigned flags = 0;
    char key[KEY_SIZE];

    json_object_set_new(line, "name", jsonl_text(task->name));
    for (size_t figure = 0; figure < comparison->column_count; figure++) {
        for (enum side side = OLD; side < SIDES; side++) {
            struct value value = task->figures[side][figure];

            figure_key(key, side, &comparison->columns[figure]);
            json_object_set_new(line, key, jsonl_amount(value.missing ? NAN : value.number));
            if (value.missing)
                json_object_set_new(missing, key, jsonl_text(value.missing));
            flags |= value.flags;
        }
    }
    json_object_set_new(line, "flags", flags_to_json(flags));
    json_object_set_new(line, "missing", missing);
    return line;
}

static json_t *function_line(const struct function_comparison *entry)
{
    char *name = profile_function_spell(entry->function, entry->detail);
    json_t *line = memory_check(json_pack(
        "{ss so so so so so so}", "type", "function_change", "name", jsonl_text(name), "binary",
        jsonl_text(entry->function->binary->path), "old", jsonl_amount(entry->amounts[OLD]), "new",
        jsonl_amount(entry->amounts[NEW]), "old_samples", jsonl_count(entry->weights[OLD].samples),
        "new_samples", jsonl_count(entry->weights[NEW].samples)));

    estimate_set_json(line, entry->change);
    free(name);
    return line;
}

static json_t *recordings_line(const struct recording_comparison *comparison,
                               const char *const paths[SIDES])
{
    const char *event =
        comparison->functions_missing ? NULL : comparison->profiles[OLD]->setup.event;

    return memory_check(
        json_pack("{ss si so so so so sb sf so so}", "type", "recordings", "version", JSONL_VERSION,
                  "old", jsonl_text(paths[OLD]), "new", jsonl_text(paths[NEW]), "old_duration_ns",
                  jsonl_count(comparison->duration_ns[OLD]), "new_duration_ns",
                  jsonl_count(comparison->duration_ns[NEW]), "per_second", comparison->per_second,
                  "confidence", comparison->confidence, "sampled_event", jsonl_text(event),
                  "functions_missing", jsonl_text(comparison->functions_missing)));
}

void compare_recordings_print(FILE *out, const struct print_options *options,
                              const struct recording_comparison *comparison,
                              const char *const paths[SIDES])
{
    static const char *const last[] = {"flags", "binary", "old",     "new", "change",
                                       "low",   "high",   "verdict", NULL};

    if (options->format->for_people) {
        print_table(out, options, comparison, paths);
        return;
    }
    size_t figures = SIDES * comparison->column_count;
    char keys[figures][KEY_SIZE];
    const char *columns[2 + figures + ARRAY_SIZE(last)];

    columns[0] = "type";
    columns[1] = "name";
    for (size_t i = 0; i < figures; i++)
        columns[2 + i] = figure_key(keys[i], i % SIDES, &comparison->columns[i / SIDES]);
    memcpy(columns + 2 + figures, last, sizeof(last));
    struct records records = records_start(out, options, columns);

    if (options->format->has_context)
        jsonl_write(out, recordings_line(comparison, paths));
    for (size_t i = 0; i < print_limit(options, TABLE_LIMIT, comparison->task_count); i++)
        records_write(&records, task_line(comparison, "task_change", comparison->tasks[i]));
    records_write(&records, task_line(comparison, "total_change", comparison->total));
    for (size_t i = 0; i < print_limit(options, TABLE_LIMIT, comparison->functions.count); i++)
        records_write(&records, function_line(&comparison->functions.entries[i]));
}
