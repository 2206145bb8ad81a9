/* What the probes themselves add to a call. The loader finds out by probing empty code of its own.
 */
#pragma once

#include "collect/regions/region_programs.h"
#include "pmu/plan.h"

/* By kind of core and channel. */
struct probe_costs {
    bool is_time_only[MAX_KINDS];          /* as where counters rotate; the others are then 0 */
    double own[MAX_KINDS][MAX_CHANNELS];   /* of a call's two probes */
    double inner[MAX_KINDS][MAX_CHANNELS]; /* of each other probe that is hit inside it */
};

/* Call before the region's own probes are set. Gives the programs the costs too. */
int probe_costs_measure(struct probe_costs *costs, struct region_programs *programs,
                        const struct plan *plan, bool start_is_emulated, struct failure *failure);
