#include "view/print/compare_runs.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "recording/jsonl/lines.h"
#include "view/print/footnotes.h"
#include "view/print/records.h"
#include "view/print/runs.h"

#define CHANGE_SIZE 32

static const struct {
    const char *name, *words;
} ends[] = {
    [END_CLEAR] = {"clear", "until the answer was clear"},
    [END_RUN_LIMIT] = {"run_limit", "which is the limit; more would narrow the intervals"},
    [END_TIME_LIMIT] = {"time_limit", "until the time was up"},
    [END_INTERRUPTED] = {"interrupted", "until interrupted"},
    [END_FAILED] = {"failed", "until a failure"},
};

static const char *const gate_states[] = {
    [GATE_UNDECIDED] = "undecided",
    [GATE_PASSED] = "passed",
    [GATE_TRIPPED] = "tripped",
};

/* With as many decimals as it takes for a real change not to look like none. */
static const char *format_change(char text[CHANGE_SIZE], double change, bool in_points)
{
    double percent = 100 * change, size = fabs(percent);
    int decimals = size >= 100 ? 0 : size >= 10 ? 1 : 2;

    while (size && decimals < 6 && size * pow(10, decimals) < 1)
        decimals++;
    snprintf(text, CHANGE_SIZE, size ? "%+.*f%s" : "%.*f%s", decimals, percent + 0.0,
             in_points ? "pt" : "%");
    return text;
}

static char *format_interval(struct confidence_interval estimate, bool in_points)
{
    char low[CHANGE_SIZE], high[CHANGE_SIZE];

    if (verdict_of(estimate) == VERDICT_TOO_FEW_RUNS)
        return memory_strdup("-");
    return memory_printf("%s to %s", format_change(low, estimate.low, in_points),
                         format_change(high, estimate.high, in_points));
}

void estimate_add_columns(struct table *table, double confidence)
{
    char *heading = memory_printf("%g%% INTERVAL", 100 * confidence);

    table_add_column(table, "CHANGE", TABLE_RIGHT, METRIC_CELL_WIDTH);
    table_add_column(table, heading, TABLE_RIGHT, 0);
    table_add_column(table, "", TABLE_LEFT, 0);
    free(heading);
}

void estimate_add_cells(struct table *table, struct confidence_interval estimate, bool in_points)
{
    static const char *const verdicts[] = {
        [VERDICT_TOO_FEW_RUNS] = "too few runs",
        [VERDICT_NO_DIFFERENCE] = "no difference found",
        [VERDICT_HIGHER] = "higher",
        [VERDICT_LOWER] = "lower",
    };
    char change[CHANGE_SIZE];

    table_add_text(table, format_change(change, estimate.centre, in_points));
    table_take_text(table, format_interval(estimate, in_points));
    table_add_text(table, verdicts[verdict_of(estimate)]);
}

void estimate_set_json(json_t *line, struct confidence_interval estimate)
{
    json_object_set_new(line, "change", jsonl_amount(estimate.centre));
    json_object_set_new(line, "low", jsonl_amount(estimate.low));
    json_object_set_new(line, "high", jsonl_amount(estimate.high));
    json_object_set_new(line, "verdict", json_string(verdict_name(verdict_of(estimate))));
}

static const struct run_values *series_of(const struct run_comparison *comparison,
                                          const struct change *change, enum side side)
{
    return &comparison->runs[side]->series[change->series];
}

static char *describe_change(const struct run_comparison *comparison, const struct change *change)
{
    const struct run_values *series = series_of(comparison, change, OLD);
    bool in_points = series->unit == UNIT_SHARE;
    char centre[CHANGE_SIZE], *interval = format_interval(change->estimate, in_points);
    char *text = memory_printf(change->verdict == VERDICT_TOO_FEW_RUNS ? "%s %s" : "%s %s (%s)",
                               series_label(series),
                               format_change(centre, change->estimate.centre, in_points), interval);

    free(interval);
    return text;
}

char *compare_runs_progress(const struct run_comparison *comparison)
{
    const struct change *wanted = &comparison->changes[RUNS_ELAPSED];

    for (size_t i = comparison->goal->gate_count; i--;)
        if (comparison->goal->gates[i].state == GATE_UNDECIDED &&
            !comparison->goal->gates[i].change->missing)
            wanted = comparison->goal->gates[i].change;
    return describe_change(comparison, wanted);
}

char *gate_describe(const struct run_comparison *comparison, const struct gate *gate)
{
    static const char *const relations[] = {
        [GATE_UNDECIDED] = "may or may not be within",
        [GATE_PASSED] = "is within",
        [GATE_TRIPPED] = "is past",
    };
    char limit[CHANGE_SIZE], *change = describe_change(comparison, gate->change);
    char *text = memory_printf(
        "gate %s: %s %s the limit of %s", gate_states[gate->state], change, relations[gate->state],
        format_change(limit, gate->direction * gate->limit,
                      series_of(comparison, gate->change, OLD)->unit == UNIT_SHARE));

    free(change);
    return text;
}

static struct value median_of(const struct run_comparison *comparison, const struct change *change,
                              enum side side)
{
    struct spread spread;

    runs_spread(comparison->runs[side], change->series, &spread);
    return (struct value){spread.median, .flags = series_of(comparison, change, side)->flags};
}

static void print_conclusion(FILE *out, const struct run_comparison *comparison)
{
    enum verdict time = comparison->changes[RUNS_ELAPSED].verdict;
    size_t changed = 0;

    for (size_t i = 0; i < comparison->change_count; i++)
        changed += comparison->changes[i].verdict > VERDICT_NO_DIFFERENCE;
    if (time == VERDICT_TOO_FEW_RUNS)
        table_print_note(out, "Too few runs to tell: it takes %zu of each.",
                         confidence_least_pairs(comparison->risk));
    else if (time != VERDICT_NO_DIFFERENCE)
        table_print_note(out, "New is %s.", time == VERDICT_HIGHER ? "slower" : "faster");
    else if (changed)
        table_print_note(out, "No difference found in time, but %zu other metric%s changed.",
                         changed, changed == 1 ? "" : "s");
    else
        table_print_note(out, "No difference found.");
}

static void print_table(FILE *out, const struct compare_runs_result *result)
{
    const struct run_comparison *comparison = result->comparison;
    struct table *table = table_new();
    struct footnotes notes = {0};

    for (enum side side = OLD; side < SIDES; side++)
        table_print_note(out, "%s: %s", side_names[side], result->commands[side]);
    runs_print_regions(out, result->layout);
    table_print_note(out, "%zu run%s of each, %s", comparison->pairs,
                     comparison->pairs == 1 ? "" : "s", ends[result->end].words);
    fputc('\n', out);
    table_add_column(table, "METRIC", TABLE_LEFT, 0);
    table_add_column(table, "OLD", TABLE_RIGHT, METRIC_CELL_WIDTH);
    table_add_column(table, "NEW", TABLE_RIGHT, METRIC_CELL_WIDTH);
    estimate_add_columns(table, comparison->goal->confidence);
    for (size_t i = 0; i < comparison->change_count; i++) {
        const struct change *change = &comparison->changes[i];
        const struct run_values *series = series_of(comparison, change, OLD);

        if (change->missing) {
            footnotes_add_gap(&notes, series_label(series), change->missing);
            continue;
        }
        if (change->differences.count < comparison->pairs)
            footnotes_add_gap(&notes, series_label(series),
                              "in some of the runs, whose pairs are left out");
        table_add_text(table, series_label(series));
        for (enum side side = OLD; side < SIDES; side++) {
            struct value median = median_of(comparison, change, side);

            table_add_value(table, series->unit, median);
            notes.flags |= median.flags;
        }
        estimate_add_cells(table, change->estimate, series->unit == UNIT_SHARE);
    }
    table_finish(table, out);
    fputc('\n', out);
    footnotes_print(&notes, out);
    print_conclusion(out, comparison);
}

static json_t *change_line(const struct run_comparison *comparison, const struct change *change)
{
    const struct run_values *series = series_of(comparison, change, OLD);
    json_t *line = jsonl_new("change");
    unsigned flags = 0;

    json_object_set_new(line, "metric", jsonl_text(series->name));
    json_object_set_new(line, "kind",
                        json_string(series->unit == UNIT_SHARE ? "absolute" : "relative"));
    json_object_set_new(line, "runs", jsonl_count(change->differences.count));
    for (enum side side = OLD; side < SIDES; side++) {
        struct value median = median_of(comparison, change, side);

        json_object_set_new(line, side_names[side], jsonl_amount(median.number));
        flags |= median.flags;
    }
    estimate_set_json(line, change->estimate);
    json_object_set_new(line, "flags", flags_to_json(flags));
    json_object_set_new(line, "missing", jsonl_text(change->missing));
    return line;
}

static void write_json_start(FILE *out, const struct compare_runs_result *result)
{
    const struct run_comparison *comparison = result->comparison;

    header_line_write(out, result->layout, 0);
    jsonl_write(out, json_pack("{ss so so so sf ss}", "type", "comparison", "old",
                               jsonl_text(result->commands[OLD]), "new",
                               jsonl_text(result->commands[NEW]), "runs",
                               jsonl_count(comparison->pairs), "confidence",
                               comparison->goal->confidence, "stopped", ends[result->end].name));
    for (size_t i = 0; i < SIDES * comparison->pairs; i++) {
        enum side side = (comparison->first[i / SIDES] + i) % SIDES;
        json_t *line = run_to_json(comparison->runs[side], i / SIDES);

        json_object_set_new(line, "side", json_string(side_names[side]));
        jsonl_write(out, line);
    }
}

static void write_json_end(FILE *out, const struct run_comparison *comparison)
{
    struct losses lost = comparison->runs[OLD]->lost;
    struct cost cost = comparison->runs[OLD]->cost;

    for (size_t i = 0; i < comparison->goal->gate_count; i++) {
        const struct gate *gate = &comparison->goal->gates[i];

        jsonl_write(out, json_pack("{ss so ss sf ss}", "type", "gate", "metric",
                                   jsonl_text(series_of(comparison, gate->change, OLD)->name),
                                   "fails", gate->direction > 0 ? "above" : "below", "limit",
                                   gate->direction * gate->limit + 0.0, "state",
                                   gate_states[gate->state]));
    }
    losses_add(&lost, &comparison->runs[NEW]->lost);
    cost_add(&cost, &comparison->runs[NEW]->cost);
    end_line_write(out, &lost, &cost);
}

void compare_runs_print(FILE *out, const struct print_options *options,
                        const struct compare_runs_result *result)
{
    static const char *const columns[] = {
        "metric", "kind", "runs",    "old",   "new",     "change",
        "low",    "high", "verdict", "flags", "missing", NULL,
    };
    const struct run_comparison *comparison = result->comparison;

    if (options->format->for_people) {
        print_table(out, result);
        return;
    }
    struct records records = records_start(out, options, columns);

    if (options->format->has_context)
        write_json_start(out, result);
    for (size_t i = 0; i < comparison->change_count; i++)
        records_write(&records, change_line(comparison, &comparison->changes[i]));
    if (options->format->has_context)
        write_json_end(out, comparison);
}
