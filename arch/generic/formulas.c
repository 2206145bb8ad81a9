#include "arch/generic/formulas.h"

#include "arch/formula.h"

const struct method generic_stalls = {
    .name = "stalls",
    .style = STYLE_STALLS,
    .compute = formula_stall_ratios,
    .events = {{"stalled-cycles-frontend", 1, .part = PART_STALL_FRONTEND},
               {"stalled-cycles-backend", 1, .part = PART_STALL_BACKEND}},
};
