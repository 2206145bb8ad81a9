/* What samples of several events say about some code: counts, IPC and topdown, each with an error
 * from the number of samples. */
#pragma once

#include "metric/counts.h"
#include "model/profile.h"

struct sampled_topdown {
    struct topdown topdown;     /* no parts if `topdown.missing` says why */
    double margins[PART_COUNT]; /* of the parts: two standard deviations, as shares */
};

/* `event` numbers the sampled events, from 0. */
struct value sampled_count(const struct profile_weight *weight, size_t event);
/* Where cycles and instructions aren't both sampled, the approximate IPC, which has no error. */
struct value sampled_ipc(const struct profile_setup *setup, const struct profile_weight *weight);
/* The same as a number, or NAN. */
double sampled_ipc_number(const struct profile_setup *setup, const struct profile_weight *weight);
struct sampled_topdown sampled_topdown(const struct profile_setup *setup,
                                       const struct profile_weight *weight);
/* One of the parts, by its place. */
struct value sampled_part(const struct sampled_topdown *sampled, size_t index);
/* NULL if there are no parts. */
const struct part *sampled_topdown_largest(const struct sampled_topdown *sampled);
/* "IPC 2.01 ±3%, retiring 60% ±2, ..." for the caller to free; NULL with one sampled event. */
char *sampled_counts_describe(const struct profile_setup *setup,
                              const struct profile_weight *weight);
