#include "arch/topdown.h"

#include <string.h>

#include "arch/formula.h"

/* Counters are read one after another, and the vendors' formulas are approximate, so a part may
 * stray this far outside its range, and level 1 this far from adding up, with nothing wrong. */
#define PART_TOLERANCE 0.05
#define SUM_TOLERANCE 0.15

#define NOT_COUNTED "a topdown event had too few turns while this ran, or its counter stood still"

const struct part_value *topdown_find(const struct topdown *topdown, const char *name)
{
    for (size_t i = 0; i < topdown->part_count; i++)
        if (!strcmp(topdown->parts[i].part->name, name))
            return &topdown->parts[i];
    return NULL;
}

double topdown_sum(const struct topdown *topdown)
{
    double sum = 0;

    for (size_t i = 0; i < topdown->part_count; i++)
        if (!topdown->parts[i].part->parent)
            sum += topdown->parts[i].value;
    return sum;
}

static bool has_witness(const struct formula *formula)
{
    const char *const *witnesses = formula->method->witnesses;

    return !witnesses[0] || formula_count(formula, witnesses[0]) > 0 ||
           (witnesses[1] && formula_count(formula, witnesses[1]) > 0);
}

bool topdown_must_move(const struct topdown_setup *setup, const char *counter)
{
    const struct method *method = method_find(setup->method);

    for (size_t i = 0; method && method->events[i].name; i++)
        if (!strcmp(method->events[i].name, counter))
            return method_must_move(method, &method->events[i]);
    return false;
}

static const char *why_unusable(const struct formula *formula)
{
    bool measured = false, moved = false, stuck = false;

    for (const struct method_event *event = formula->method->events; event->name; event++) {
        double count = formula_count(formula, event->name);

        if (event->level > 1 || event->role == ROLE_SPARE)
            continue;
        if (formula->method->style != STYLE_STALLS &&
            isnan(event->role == ROLE_NEEDED && !event->otherwise
                      ? count
                      : formula_correction(formula, event->name)))
            return NOT_COUNTED;
        if (event->role != ROLE_NEEDED)
            continue;
        measured |= !isnan(count);
        /* Slots tick with the clock, even on a PMU that counts nothing else. */
        moved |= count > 0 && strcmp(event->name, "slots") != 0;
        stuck |= method_must_move(formula->method, event) && formula_is_stuck(formula, event->name);
    }
    if (!measured)
        return NOT_COUNTED;
    if (!moved || !has_witness(formula))
        return "the topdown events stayed at 0";
    if (stuck)
        return "a topdown event stayed at 0; its counter is stuck, or the event is filtered";
    return NULL;
}

static void check_parts(struct topdown *result)
{
    double sum = topdown_sum(result);

    if (result->family == TOPDOWN_SLOTS && fabs(sum - 1) > SUM_TOLERANCE)
        result->invalid = true;

    double whole = result->family == TOPDOWN_CPI_STACK ? sum : 1;
    for (size_t i = 0; i < result->part_count; i++)
        if (fabs(result->parts[i].value / whole - 0.5) > 0.5 + PART_TOLERANCE)
            result->invalid = true;
    for (size_t i = 0; i < result->part_count && !result->invalid; i++)
        result->parts[i].value = fmin(fmax(result->parts[i].value, 0), whole);
}

static void compute(const struct topdown_setup *setup, const struct topdown_input *inputs,
                    size_t input_count, bool checked, struct topdown *result)
{
    struct formula formula = {
        .method = method_find(setup->method),
        .inputs = inputs,
        .input_count = input_count,
        .width = setup->width,
        .result = result,
    };

    *result = (struct topdown){0};
    if (!formula.method) {
        result->missing = setup->method[0] ? "this version of bpfpmu lacks the recording's formulas"
                                           : "no topdown events were counted";
        return;
    }
    formula.cycles = formula_count(&formula, "cycles");
    result->missing = checked ? why_unusable(&formula) : NULL;
    if (result->missing)
        return;
    formula.method->compute(&formula);
    if (!result->part_count) {
        *result = (struct topdown){.missing = "a count that topdown divides by is 0 or missing"};
        return;
    }
    result->cycles = isnan(formula.cycles) ? 0 : formula.cycles;
    if (checked)
        check_parts(result);
}

void topdown_compute(const struct topdown_setup *setup, const struct topdown_input *inputs,
                     size_t input_count, struct topdown *result)
{
    compute(setup, inputs, input_count, true, result);
}

void topdown_compute_unchecked(const struct topdown_setup *setup,
                               const struct topdown_input *inputs, size_t input_count,
                               struct topdown *result)
{
    compute(setup, inputs, input_count, false, result);
}
