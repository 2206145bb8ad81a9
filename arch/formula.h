/* What the formulas of every architecture are written with. An input that wasn't measured is NaN,
 * and so is every result of that input; a part that comes out as NaN is left out. */
#pragma once

#include <math.h>

#include "arch/method.h"

struct formula {
    const struct method *method;
    const struct topdown_input *inputs;
    size_t input_count;
    double width, cycles;
    struct topdown *result;
};

struct slot_shares {
    double retiring, bad_speculation, frontend_bound, backend_bound;
};

double formula_count(const struct formula *formula, const char *event);
/* The count of an optional event, or 0 if the event isn't planned. */
double formula_correction(const struct formula *formula, const char *event);
/* Whether the event stayed at 0 for longer than any working counter of stalls or operations does.
 */
bool formula_is_stuck(const struct formula *formula, const char *event);
/* part / whole, but 0 where both are 0. */
double formula_fraction(double part, double whole);

void formula_add_part(struct formula *formula, enum part_id id, double value);
void formula_add_level1(struct formula *formula, double slots, struct slot_shares shares);
/* Adds a part below level 1, and the sibling that is the rest of their parent. Adds neither if
 * one of the part's events is stuck. */
void formula_split(struct formula *formula, enum part_id id, double share);
/* The `compute` of every method of stall ratios. */
void formula_stall_ratios(struct formula *formula);
