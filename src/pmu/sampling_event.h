/* One event, as typed, for sampling on each kind of core. Nothing is opened. */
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
 * kind of core has it. A generic event, such as cycles, may still fail to open. */
int sampling_event_resolve(struct sampling_event *event, const char *text,
                           const struct plan_request *request, struct failure *failure);
