/* How far a rotating counter's count can be trusted, once it is scaled up to the row's time. */
#pragma once

#include "model/row.h"

/* In how many turns the row ran for `ns` of its time, counting only whole ones: many slivers beside
 * one long run are worth little. NaN for a recording that doesn't say. */
double scaling_turns(const struct row *row, uint64_t ns);
/* Whether the counter saw too little of the row to stand for the rest. */
bool scaling_lacks_turns(const struct row *row, const struct reading *reading);
/* Of the scaled count, relative to its square. 0 if unknown. */
double scaling_variance(const struct row *row, const struct reading *reading);
