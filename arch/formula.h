/* What the formulas of every architecture are written with. An input that wasn't measured is NaN,
 * and so is all that is derived from it; a part that comes out as NaN is left out. */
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

/* The first of each pair of level-2 parts. */
enum slot_detail {
    HEAVY_OPERATIONS,
    BRANCH_MISPREDICTS,
    FETCH_LATENCY,
    MEMORY_BOUND,
    RESOURCE_BOUND, /* in place of MEMORY_BOUND, where memory can't be told from other queues */
};

double formula_count(const struct formula *formula, const char *event);
/* 0 if the plan does without it. */
double formula_correction(const struct formula *formula, const char *event);
/* Whether it stayed at 0 for longer than any working counter of stalls or operations does. */
bool formula_is_stuck(const struct formula *formula, const char *event);
/* part / whole, but 0 where both are 0. */
double formula_fraction(double part, double whole);

void formula_add_part(struct formula *formula, enum topdown_family family, const char *name,
                      const char *parent, double value);
void formula_add_level1(struct formula *formula, double slots, struct slot_shares shares);
/* Adds the detail, and as its sibling the rest of their parent. */
void formula_add_level2(struct formula *formula, enum slot_detail detail, double share);
/* The `compute` of every method of stall ratios. */
void formula_stall_ratios(struct formula *formula);
