/* The functions of two profiles, matched by name. */
#pragma once

#include "analysis/compare_runs.h"
#include "model/profile.h"

struct function_comparison {
    const struct profile_function *function; /* in either profile */
    enum name_detail detail;                 /* that it was matched by, and is to be spelled in */
    struct profile_weight weights[SIDES];
    double amounts[SIDES]; /* of the sampled event */
    struct confidence_interval
        change; /* as a share of the old total; allows for sampling error alone */
};

struct function_comparisons {
    struct function_comparison *entries; /* the largest change first; the caller frees it */
    size_t count;
};

/* Each side's periods are multiplied by its scale. Both profiles must hold samples. The confidence
 * holds for all the functions together. */
struct function_comparisons compare_functions(struct profile *const profiles[SIDES],
                                              const double scales[SIDES], double confidence);
