#include "arch/formula.h"

#include <assert.h>
#include <string.h>

static const struct {
    const char *parent, *name, *sibling;
} details[] = {
    [HEAVY_OPERATIONS] = {"retiring", "heavy_operations", "light_operations"},
    [BRANCH_MISPREDICTS] = {"bad_speculation", "branch_mispredicts", "machine_clears"},
    [FETCH_LATENCY] = {"frontend_bound", "fetch_latency", "fetch_bandwidth"},
    [MEMORY_BOUND] = {"backend_bound", "memory_bound", "core_bound"},
    [RESOURCE_BOUND] = {"backend_bound", "resource_bound", "core_bound"},
};

static double count_or(const struct formula *formula, const char *event, double otherwise)
{
    for (size_t i = 0; i < formula->input_count; i++)
        if (!strcmp(formula->inputs[i].name, event))
            return formula->inputs[i].count;
    return otherwise;
}

double formula_count(const struct formula *formula, const char *event)
{
    return count_or(formula, event, NAN);
}

double formula_correction(const struct formula *formula, const char *event)
{
    return count_or(formula, event, 0);
}

bool formula_is_stuck(const struct formula *formula, const char *event)
{
    return formula->cycles >= TOPDOWN_STUCK_AFTER_CYCLES && formula_count(formula, event) == 0;
}

double formula_fraction(double part, double whole)
{
    return part == 0 && whole == 0 ? 0 : part / whole;
}

void formula_add_part(struct formula *formula, enum topdown_family family, const char *name,
                      const char *parent, double value)
{
    struct topdown *result = formula->result;

    assert(result->part_count < TOPDOWN_MAX_PARTS);
    if (isfinite(value))
        result->parts[result->part_count++] = (struct topdown_part){name, parent, family, value};
}

void formula_add_level1(struct formula *formula, double slots, struct slot_shares shares)
{
    if (!isfinite(shares.retiring + shares.bad_speculation + shares.frontend_bound +
                  shares.backend_bound))
        return;
    formula->result->slots = slots;
    formula_add_part(formula, TOPDOWN_SLOTS, "retiring", NULL, shares.retiring);
    formula_add_part(formula, TOPDOWN_SLOTS, "bad_speculation", NULL, shares.bad_speculation);
    formula_add_part(formula, TOPDOWN_SLOTS, "frontend_bound", NULL, shares.frontend_bound);
    formula_add_part(formula, TOPDOWN_SLOTS, "backend_bound", NULL, shares.backend_bound);
}

void formula_add_level2(struct formula *formula, enum slot_detail detail, double share)
{
    const struct topdown_part *parent = topdown_find(formula->result, details[detail].parent);

    if (!parent)
        return;
    formula_add_part(formula, TOPDOWN_SLOTS, details[detail].name, parent->name, share);
    formula_add_part(formula, TOPDOWN_SLOTS, details[detail].sibling, parent->name,
                     parent->value - share);
}

void formula_stall_ratios(struct formula *formula)
{
    for (const struct method_event *event = formula->method->events; event->name; event++)
        if (!formula_is_stuck(formula, event->name))
            formula_add_part(formula, TOPDOWN_STALLS, event->part, NULL,
                             formula_count(formula, event->name) / formula->cycles);
}
