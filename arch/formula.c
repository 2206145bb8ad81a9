#include "arch/formula.h"

#include <string.h>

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

static void add_value(struct topdown *result, const struct part *part, double value)
{
    /* With each part there at most once, all of them fit. */
    if (!isfinite(value) || topdown_find(result, part->name))
        return;
    result->family = part->family;
    result->parts[result->part_count++] = (struct part_value){part, value};
}

void formula_add_part(struct formula *formula, enum part_id id, double value)
{
    add_value(formula->result, &part_tree[id], value);
}

void formula_add_level1(struct formula *formula, double slots, struct slot_shares shares)
{
    if (!isfinite(shares.retiring + shares.bad_speculation + shares.frontend_bound +
                  shares.backend_bound))
        return;
    formula->result->slots = slots;
    formula_add_part(formula, PART_RETIRING, shares.retiring);
    formula_add_part(formula, PART_BAD_SPECULATION, shares.bad_speculation);
    formula_add_part(formula, PART_FRONTEND_BOUND, shares.frontend_bound);
    formula_add_part(formula, PART_BACKEND_BOUND, shares.backend_bound);
}

static bool is_lost(const struct formula *formula, enum part_id id)
{
    for (const struct method_event *event = formula->method->events; event->name; event++)
        if (event->part == id &&
            (isnan(formula_correction(formula, event->name)) ||
             (method_must_move(formula->method, event) && formula_is_stuck(formula, event->name))))
            return true;
    return false;
}

void formula_split(struct formula *formula, enum part_id id, double share)
{
    const struct part *part = &part_tree[id];
    const struct part_value *parent = topdown_find(formula->result, part->parent->name);

    if (!parent)
        return;
    if (is_lost(formula, id)) {
        formula->result->lost[id] = true;
        if (part->rest)
            formula->result->lost[part->rest - part_tree] = true;
        return;
    }
    add_value(formula->result, part, share);
    if (part->rest)
        add_value(formula->result, part->rest, parent->value - share);
}

void formula_stall_ratios(struct formula *formula)
{
    for (const struct method_event *event = formula->method->events; event->name; event++)
        if (!formula_is_stuck(formula, event->name))
            formula_add_part(formula, event->part,
                             formula_count(formula, event->name) / formula->cycles);
}
