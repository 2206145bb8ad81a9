/* A profile summed over its threads, by function, binary or branch. The entries point into the
 * profile, and the caller frees `entries`. */
#pragma once

#include "model/profile.h"

struct function_entry {
    const struct profile_function *function;
    struct profile_weight self;
    uint64_t inclusive_period;     /* of the samples that have it anywhere in their stack */
    double share, inclusive_share; /* of the total's period, from 0 to 1 */
};

struct function_summary {
    struct function_entry *entries; /* hottest first; those that only call others come last */
    size_t count;
    struct profile_weight total;
};

struct binary_entry {
    const struct profile_binary *binary;
    struct profile_weight self;
    /* Of the total's period. `unnamed_share` is the part of `share` that has no symbol. */
    double share, inclusive_share, unnamed_share;
};

struct binary_summary {
    struct binary_entry *entries;
    size_t count;
    struct profile_weight total;
};

struct branch_entry {
    const struct profile_location *from, *to;
    struct profile_outcomes outcomes;
    double share; /* of the total's count */
};

enum branch_order {
    BRANCHES_BY_COUNT,
    BRANCHES_BY_MISPREDICTS,
};

struct branch_summary {
    struct branch_entry *entries;
    size_t count;
    struct profile_outcomes total;
};

struct function_summary profile_summarize_functions(const struct profile *profile);
/* Reorders the entries by their inclusive shares. */
void profile_sort_by_total(struct function_summary *summary);
/* Hottest first, by `inclusive_share` if `by_total`. */
struct binary_summary profile_summarize_binaries(const struct profile *profile, bool by_total);
struct branch_summary profile_summarize_branches(const struct profile *profile,
                                                 enum branch_order order);
