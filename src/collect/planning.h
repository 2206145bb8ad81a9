/* Turns a run's options into its plan, with a counter held back for the sampler. */
#pragma once

#include "collect/options.h"
#include "pmu/plan.h"

int planning_run(struct plan *plan, struct layout *layout, const struct live_options *options,
                 const struct cpuset *online, struct failure *failure);
