#include "analysis/compare_runs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* Stands for the logarithm of a ratio to zero. Half of it is still beyond any real ratio. */
#define LOG_OF_INFINITY 100.0
/* A change is clear once its interval reaches no further than this part of it. */
#define CLEAR_PART 0.25
/* A gate fails when this many pairs have gone by without one that measured its metric. */
#define PATIENCE 10

const char *const side_names[SIDES] = {"old", "new"};

bool compare_runs_parse_percent(const char *text, double *percent)
{
    char *end;

    *percent = strtod(text, &end);
    return end != text && isfinite(*percent) && *percent >= 0 && !end[strspn(end, " \t%")];
}

static int parse_gate(struct gate *gate, char *item, struct failure *failure)
{
    /* The last one, as an event may hold others: cpu/event=0x3c/=2. */
    char *equals = strrchr(item, '=');
    double percent;

    if (!equals || equals == item || !compare_runs_parse_percent(equals + 1, &percent))
        return fail_usage(failure, "'%s' is not METRIC=PERCENT, such as instructions=0.5", item);
    *equals = '\0';
    gate->metric = memory_strdup(text_trim(item));
    gate->limit = percent / 100;
    return 0;
}

int compare_runs_goal_add_gates(struct compare_runs_goal *goal, const char *list, int direction,
                                struct failure *failure)
{
    char *copy = memory_strdup(list), *rest = copy;
    size_t before = goal->gate_count;
    int error = 0;

    for (char *item; !error && (item = text_next_item(&rest));) {
        struct gate gate = {.direction = direction};

        error = parse_gate(&gate, item, failure);
        if (!error) {
            goal->gates = memory_resize(goal->gates, goal->gate_count + 1, sizeof(gate));
            goal->gates[goal->gate_count++] = gate;
        }
    }
    free(copy);
    if (!error && goal->gate_count == before)
        return fail_usage(failure, "a gate needs METRIC=PERCENT, such as instructions=0.5");
    return error;
}

void compare_runs_goal_release(struct compare_runs_goal *goal)
{
    for (size_t i = 0; i < goal->gate_count; i++)
        free(goal->gates[i].metric);
    free(goal->gates);
}

static struct change *find_or_add_change(struct run_comparison *comparison, size_t series)
{
    struct change *change = comparison->changes;

    while (change < comparison->changes + comparison->change_count && change->series != series)
        change++;
    if (change == comparison->changes + comparison->change_count) {
        comparison->change_count++;
        change->series = series;
        change->missing = comparison->runs[OLD]->series[series].missing;
        change->estimate = (struct confidence_interval){NAN, NAN, NAN};
    }
    return change;
}

static int check_gate(const struct run_comparison *comparison, const struct gate *gate,
                      struct failure *failure)
{
    const struct change *change = gate->change;

    if (change->missing && (!comparison->pairs || comparison->pairs >= PATIENCE))
        return fail(failure, ENODATA, "the gate on %s can't be checked: %s", gate->metric,
                    change->missing);
    unsigned flags = comparison->runs[OLD]->series[change->series].flags |
                     comparison->runs[NEW]->series[change->series].flags;
    const struct flag_name *doubt = measure_gravest_flag(flags & FLAGS_UNTRUSTED);

    if (doubt)
        return fail(failure, ENODATA, "the gate on %s can't be checked: a run is %s (%s)",
                    gate->metric, doubt->name, doubt->meaning);
    return 0;
}

static int bind_gate(struct run_comparison *comparison, const struct layout *layout,
                     struct gate *gate, struct failure *failure)
{
    int series = runs_find(comparison->runs[OLD], layout, gate->metric);

    if (series < 0)
        return fail_usage(failure,
                          "the gate on %s can't be checked: these runs have no such metric; use "
                          "time, a numeric column of stat, or an event given with -e%s",
                          gate->metric,
                          layout->region_count > 1 ? ", after FUNCTION: if there are several" : "");
    gate->change = find_or_add_change(comparison, series);
    return check_gate(comparison, gate, failure);
}

int compare_runs_new(struct run_comparison **result, const struct layout *layout,
                     struct compare_runs_goal *goal, struct failure *failure)
{
    struct run_comparison *comparison = memory_new(1, sizeof(*comparison));
    size_t measurable = 0;

    comparison->goal = goal;
    comparison->runs[NEW] = runs_new(layout);
    const struct runs *runs = comparison->runs[OLD] = runs_new(layout);

    comparison->instructions = runs_find(runs, layout, "instructions");
    comparison->changes = memory_new(runs->series_count, sizeof(*comparison->changes));
    for (size_t i = 0; i < runs->series_count; i++)
        if (!runs->series[i].minor)
            find_or_add_change(comparison, i);
    for (size_t i = 0; i < goal->gate_count; i++) {
        int error = bind_gate(comparison, layout, &goal->gates[i], failure);

        if (error) {
            compare_runs_free(comparison);
            return error;
        }
    }
    for (size_t i = 0; i < comparison->change_count; i++)
        measurable += !comparison->changes[i].missing;
    comparison->risk = (1 - goal->confidence) / (double)measurable;
    *result = comparison;
    return 0;
}

void compare_runs_free(struct run_comparison *comparison)
{
    if (!comparison)
        return;
    for (size_t i = 0; i < comparison->change_count; i++)
        confidence_release(&comparison->changes[i].differences);
    runs_free(comparison->runs[OLD]);
    runs_free(comparison->runs[NEW]);
    free(comparison->changes);
    free(comparison->first);
    free(comparison);
}

/* Swapping the sides only changes its sign, which a plain ratio wouldn't. */
static double log_ratio(double old, double new)
{
    if (old > 0 && new > 0)
        return log(new) - log(old);
    return LOG_OF_INFINITY * ((new > 0) - (old > 0));
}

static double fraction_from_log(double logarithm)
{
    if (isinf(logarithm))
        return logarithm;
    return logarithm > LOG_OF_INFINITY / 2 ? INFINITY : expm1(logarithm);
}

static void update_change(const struct run_comparison *comparison, struct change *change)
{
    const struct run_values *old = &comparison->runs[OLD]->series[change->series];
    const struct run_values *new = &comparison->runs[NEW]->series[change->series];
    double before = old->values[comparison->pairs], after = new->values[comparison->pairs];
    bool share = old->unit == UNIT_SHARE;

    if (isnan(before) || isnan(after)) {
        if (!change->differences.count)
            change->missing = old->missing ? old->missing : new->missing;
        return;
    }
    if (!share && (before < 0 || after < 0)) {
        if (!change->differences.count)
            change->missing = "it is negative, so a change in percent means nothing";
        return;
    }
    confidence_add(&change->differences, share ? after - before : log_ratio(before, after));
    struct confidence_interval found =
        confidence_interval_of(&change->differences, comparison->risk);

    if (!share)
        found = (struct confidence_interval){fraction_from_log(found.centre),
                                             fraction_from_log(found.low),
                                             fraction_from_log(found.high)};
    change->estimate = found;
    change->verdict = verdict_of(found);
    change->missing = NULL;
}

/* The gate's estimate, turned so that worse is higher. */
static struct confidence_interval worsening(const struct gate *gate)
{
    struct confidence_interval estimate = gate->change->estimate;

    if (gate->direction > 0)
        return estimate;
    return (struct confidence_interval){-estimate.centre, -estimate.high, -estimate.low};
}

int compare_runs_add_pair(struct run_comparison *comparison, enum side first,
                          struct failure *failure)
{
    for (size_t i = 0; i < comparison->change_count; i++)
        update_change(comparison, &comparison->changes[i]);
    comparison->first = memory_resize(comparison->first, comparison->pairs + 1, sizeof(first));
    comparison->first[comparison->pairs++] = first;

    for (size_t i = 0; i < comparison->goal->gate_count; i++) {
        struct gate *gate = &comparison->goal->gates[i];
        struct confidence_interval worse = worsening(gate);
        int error = check_gate(comparison, gate, failure);

        if (error)
            return error;
        if (worse.low > gate->limit)
            gate->state = GATE_TRIPPED;
        else
            gate->state = worse.high <= gate->limit ? GATE_PASSED : GATE_UNDECIDED;
    }
    return 0;
}

static bool is_narrow(const struct change *change, double precision)
{
    struct confidence_interval estimate = change->estimate;

    return change->verdict != VERDICT_TOO_FEW_RUNS &&
           (estimate.high - estimate.low) / 2 <=
               fmax(precision, CLEAR_PART * fabs(estimate.centre));
}

bool compare_runs_is_clear(const struct run_comparison *comparison)
{
    const struct compare_runs_goal *goal = comparison->goal;

    for (size_t i = 0; i < goal->gate_count; i++)
        if (goal->gates[i].state == GATE_UNDECIDED)
            return false;
    for (size_t i = 0; !goal->gate_count && i < comparison->change_count; i++) {
        const struct change *change = &comparison->changes[i];
        bool decides =
            change->series == RUNS_ELAPSED || (int)change->series == comparison->instructions;

        if (decides && !change->missing && !is_narrow(change, goal->precision))
            return false;
    }
    return comparison->pairs > 0;
}

int compare_runs_close_gates(struct run_comparison *comparison, struct failure *failure)
{
    for (size_t i = 0; i < comparison->goal->gate_count; i++) {
        struct gate *gate = &comparison->goal->gates[i];
        struct confidence_interval worse = worsening(gate);
        size_t measured = gate->change->differences.count;

        if (measured < confidence_least_pairs(comparison->risk))
            return fail(failure, ENODATA,
                        "the gate on %s can't be checked: it takes %zu runs of each command, and "
                        "%zu measured it",
                        gate->metric, confidence_least_pairs(comparison->risk), measured);
        if (worse.low > 0 && worse.centre > gate->limit)
            gate->state = GATE_TRIPPED;
    }
    return 0;
}

enum verdict verdict_of(struct confidence_interval estimate)
{
    if (isnan(estimate.centre))
        return VERDICT_NOT_MEASURED;
    if (estimate.low == -INFINITY)
        return VERDICT_TOO_FEW_RUNS;
    if (estimate.low > 0)
        return VERDICT_HIGHER;
    return estimate.high < 0 ? VERDICT_LOWER : VERDICT_NO_DIFFERENCE;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_NOT_MEASURED] = "not_measured",
        [VERDICT_TOO_FEW_RUNS] = "too_few_runs",
        [VERDICT_NO_DIFFERENCE] = "no_difference",
        [VERDICT_HIGHER] = "higher",
        [VERDICT_LOWER] = "lower",
    };

    return names[verdict];
}
