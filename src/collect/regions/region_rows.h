/* Makes a region's rows from the kernel's sums of its calls. */
#pragma once

#include "collect/regions/probe_cost.h"

/* Empties the side of the sums that isn't in use into `region`. `run` has the interval's tasks. */
int region_rows_fill(struct snapshot *region, const struct snapshot *run,
                     struct region_programs *programs, const struct probe_costs *costs,
                     const struct counting *counting);
