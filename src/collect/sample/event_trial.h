/* Tries whether a sampling event runs, on each kind of core that has the event. */
#pragma once

#include "collect/sample/event_choice.h"

/* Opens the event on the first of `cpus` of each kind. Fails with -EBUSY if the event gets no
 * counter, or takes a counter that a rotating group needs. `plan` is the running plan, or NULL. */
int event_trial_fit(const struct event_choice *choice, const struct plan *plan,
                    const struct cpuset *cpus, const char *procfs, struct failure *failure);
/* An event can count and yet never give a sample, as a virtual PMU may raise no interrupt. So the
 * calling thread samples itself, on a core of each kind among `cpus`. */
bool event_trial_interrupts(const struct event_choice *choice, const struct cpuset *cpus);

/* How often a second the first event happens on that kind of core, while it is busy; or 0. */
double event_trial_rate(const struct event_choice *choice, const struct event_choice_kind *kind);

/* The sampler's counter, held during planning so that the counted events leave room for it. The
 * counter is held on the first of `cpus` of each kind, where the plan tries its groups. */
struct event_trial_room {
    int fds[LAYOUT_MAX_KINDS * PROFILE_MAX_EVENTS];
    size_t count; /* 0 for a software event, which needs none */
};

struct event_trial_room event_trial_room_hold(const struct event_choice *choice,
                                              const struct cpuset *cpus, const char *procfs);
void event_trial_room_release(struct event_trial_room *room);
