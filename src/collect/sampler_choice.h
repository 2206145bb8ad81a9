/* Which event to sample, and how often. */
#pragma once

#include <linux/perf_event.h>

#include "collect/live.h"
#include "model/profile.h"

#define SAMPLER_DEFAULT_HZ 997 /* a prime, so as not to keep step with periodic work */

struct sampler_choice {
    struct profile_setup setup;
    struct {
        struct cpuset cpus;
        struct perf_event_attr attr;
    } kinds[LAYOUT_MAX_KINDS]; /* those that have the event */
    size_t kind_count;
    bool no_user, no_kernel;
};

/* Tries the choice on the first of `cpus` that has it. */
int sampler_choose(struct sampler_choice *choice, const struct sampling_request *request,
                   const struct live_options *options, const struct cpuset *cpus,
                   struct failure *failure);
/* NULL if that kind of core lacks the event. */
const struct perf_event_attr *sampler_choice_attr(const struct sampler_choice *choice, int cpu);

/* The counter that a named event or -b will need, held while the counted events are planned so that
 * they fit beside it. It is on the first of `cpus` of each kind, where the plan tries its groups.
 */
struct sampler_room {
    int fds[LAYOUT_MAX_KINDS];
    size_t count;
    bool holds_counter; /* which a software event doesn't */
};

/* `request` may be NULL. */
struct sampler_room sampler_room_hold(const struct sampling_request *request,
                                      const struct live_options *options,
                                      const struct cpuset *cpus);
void sampler_room_release(struct sampler_room *room);
