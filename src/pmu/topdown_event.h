/* Which of the CPU's events stands for one that a topdown method names. */
#pragma once

#include "arch/method.h"
#include "pmu/grouping.h"

/* Adds it unless it is there already. One that the CPU lacks is added as missing. */
void topdown_event_add(struct grouping *grouping, const struct method_event *wanted,
                       const struct event_context *context, struct trial *trial);
