/* Counters that a plan must do without. They are held while it is tried, so it fits beside them. */
#pragma once

#include "pmu/plan.h"
#include "pmu/trial.h"

struct reserve {
    int fds[LAYOUT_MAX_COUNTERS];
    struct perf_event_attr attrs[LAYOUT_MAX_COUNTERS];
    size_t count;
};

/* Holds those that the request leaves to others, and as many as a virtual machine's host has
 * frozen. Says in the trial what it holds, so that a shortage gets its cause. */
void reserve_hold(struct reserve *reserve, struct trial *trial, const struct event_context *context,
                  const struct plan_request *request);
void reserve_release(struct reserve *reserve);
