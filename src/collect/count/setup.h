/* Turns the options and the plan into the constants that the counting programs are loaded with. */
#pragma once

#include "bpf/count/shared.h"
#include "collect/cgroup/hierarchy.h"
#include "collect/options.h"
#include "pmu/plan.h"

bool setup_in_nested_namespace(void);
bool setup_needs_cgroups(const struct live_options *options);

void setup_fill(struct setup *setup, const struct live_options *options, const struct plan *plan,
                const struct layout *layout, const struct hierarchy *hierarchy);
/* Turns each GROUP_TIMED into GROUP_CLOCKED, and returns whether any group changed. */
bool setup_avoid_read_value(struct setup *setup);
