/* Which event to sample, and how often. */
#pragma once

#include "collect/options.h"
#include "model/profile.h"
#include "pmu/plan.h"

#define SAMPLER_DEFAULT_HZ 997 /* a prime, so as not to keep step with periodic work */

/* Always pinned: an event that takes turns can keep step with the scheduler, and miss a task. */
struct event_choice_kind {
    struct cpuset cpus;
    struct perf_event_attr attrs[PROFILE_MAX_EVENTS]; /* as many as the setup has events */
};

/* What read(2) gives for a sampling event. */
struct event_reading {
    uint64_t count, enabled_ns, running_ns;
};

struct event_choice {
    struct profile_setup setup;
    struct event_choice_kind kinds[LAYOUT_MAX_KINDS]; /* the kinds of core that have the event */
    size_t kind_count;
    bool hybrid; /* the machine has several kinds of core */
    bool no_user, no_kernel, precise;
};

/* What to sample, and where. */
struct event_need {
    const struct sampling_request *request;
    const struct live_options *options;
    const struct cpuset *cpus;
    const struct plan *plan; /* the running plan, or NULL before counting starts */
};

/* The request's event, or else the default hardware events, best first. NULL after the last. */
const char *event_choice_candidate(const struct sampling_request *request, size_t rank);
/* Succeeds if the events of `name` run on each kind of core, and displace nothing of the plan. */
int event_choice_try(struct event_choice *choice, const char *name, const struct event_need *need,
                     struct failure *failure);
/* The first candidate that succeeds, or cpu-clock where the request allows it. */
int event_choice_make(struct event_choice *choice, const struct event_need *need,
                      struct failure *failure);
/* The first of them, or NULL if the CPU's kind of core lacks the events. */
const struct perf_event_attr *event_choice_attr(const struct event_choice *choice, int cpu);
