/* Events, as typed, for sampling on each kind of core. Nothing is opened. */
#pragma once

#include "pmu/plan.h"

struct sampling_kind {
    struct cpuset cpus;
    bool has_event;
    /* The size, type, configs, exclude bits and precise_ip; the sampler adds the rest. */
    struct perf_event_attr attr;
    /* AMD Zen 3 records branches with this event alone, at a fixed period above 16. */
    bool has_brs;
    struct perf_event_attr brs_attr;
};

struct sampling_event {
    char name[128]; /* in its usual spelling */
    bool counts_branches;
    struct sampling_kind kinds[LAYOUT_MAX_KINDS]; /* in the order of the plan's */
    size_t kind_count;
};

/* Uses the request's paths and privilege filter. Fails with -ENOENT where the name is known but no
 * kind of core has it. A generic event, such as cycles, may still fail to open. `*count` is the
 * room in `events`, and then how many there are. */
int sampling_events_resolve(struct sampling_event *events, size_t *count, const char *text,
                            const struct plan_request *request, struct failure *failure);
/* The list of events, for the caller to free, of one way to sample topdown on the request's CPUs.
 * The best has rank 0. Fails with -ENOENT after the last. */
int sampled_topdown_candidate(char **events, struct topdown_setup *setup, size_t rank,
                              const struct plan_request *request, struct failure *failure);
