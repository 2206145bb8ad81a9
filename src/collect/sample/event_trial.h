/* Proof that a sampling event runs, on each kind of core that has it. */
#pragma once

#include "collect/sample/event_choice.h"

/* Opens it on the first of `cpus` of each kind. Fails with -EBUSY if it gets no counter, or if it
 * takes one that a rotating group of `plan` needs. `plan` is running, or NULL. */
int sampler_trial_fit(const struct sampler_choice *choice, const struct plan *plan,
                      const struct cpuset *cpus, const char *procfs, struct failure *failure);
/* An event can count and yet never give a sample, as a virtual PMU may raise no interrupt. So the
 * calling thread samples itself, on a core of each kind among `cpus`. */
bool sampler_trial_interrupts(const struct sampler_choice *choice, const struct cpuset *cpus);

/* The sampler's counter, held while the counted events are planned so that they fit beside it. It
 * is on the first of `cpus` of each kind, where the plan tries its groups. */
struct sampler_room {
    int fds[LAYOUT_MAX_KINDS];
    size_t count; /* 0 for a software event, which needs none */
};

struct sampler_room sampler_room_hold(const struct sampler_choice *choice,
                                      const struct cpuset *cpus, const char *procfs);
void sampler_room_release(struct sampler_room *room);
