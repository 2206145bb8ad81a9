/* Which event to sample, and how often. */
#pragma once

#include "collect/options.h"
#include "model/profile.h"
#include "pmu/plan.h"

#define SAMPLER_DEFAULT_HZ 997 /* a prime, so as not to keep step with periodic work */

/* Always pinned: an event that takes turns can keep step with the scheduler, and miss a task. */
struct sampler_kind {
    struct cpuset cpus;
    struct perf_event_attr attr;
};

/* What such an event reads as. */
struct sampler_reading {
    uint64_t count, enabled_ns, running_ns;
};

struct sampler_choice {
    struct profile_setup setup;
    struct sampler_kind kinds[LAYOUT_MAX_KINDS]; /* those that have the event */
    size_t kind_count;
    bool hybrid; /* the machine has several kinds, with the event or without */
    bool no_user, no_kernel, precise;
};

/* What to sample, and where. */
struct sampler_need {
    const struct sampling_request *request;
    const struct live_options *options;
    const struct cpuset *cpus;
    const struct plan *plan; /* the one that is running, or NULL before there is one */
};

/* The request's event, or else the default's hardware events, the best first. NULL after the last.
 */
const char *sampler_candidate(const struct sampling_request *request, size_t rank);
/* Succeeds if that event runs on each kind of core, and displaces nothing of the plan. */
int sampler_choose_event(struct sampler_choice *choice, const char *name,
                         const struct sampler_need *need, struct failure *failure);
/* The first candidate that succeeds, or cpu-clock where the request allows it. */
int sampler_choose(struct sampler_choice *choice, const struct sampler_need *need,
                   struct failure *failure);
/* NULL if that kind of core lacks the event. */
const struct perf_event_attr *sampler_choice_attr(const struct sampler_choice *choice, int cpu);
