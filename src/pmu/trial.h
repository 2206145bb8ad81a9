/* Proof that events run. The kernel checks a group against an empty PMU when it opens, or not at
 * all, so each is also enabled, pinned, and seen to have its counters. */
#pragma once

#include "pmu/event.h"

#define TRIAL_MAX_EVENTS 64

enum trial_result {
    TRIAL_RUNS,
    TRIAL_ABSENT,  /* the PMU has no such event */
    TRIAL_REFUSED, /* it won't take these attrs, or not together */
    TRIAL_STARVED, /* they open, but get no counters */
};

struct trial_group {
    const struct perf_event_attr *attrs[TRIAL_MAX_EVENTS]; /* the leader first */
    size_t count;
};

struct trial {
    const struct machine *machine;
    const struct core *core;
    int cpu;
    bool beside_sampling; /* as in a plan_request */
    /* The counters in reserve: for other programs, and for want of a host's to back them. */
    unsigned left, frozen;
    bool left_for_watchdog;
    bool can_find_filters; /* a guest whose next counter works, so an event at 0 is filtered */
    /* Set by what dooms every event, such as a lack of privilege. Nothing is tried after that. */
    int error;
    struct failure *failure;
};

/* On the first of `cpus` that is of the core's kind. If there is none, `cpu` is -1. */
struct trial trial_on(const struct machine *machine, const struct core *core,
                      const struct cpuset *cpus, struct failure *failure);
/* `beside`, unless NULL, holds its counters meanwhile. */
enum trial_result trial_run(struct trial *trial, const struct trial_group *group,
                            const struct trial_group *beside);
/* Pins one event. Returns its descriptor, for the caller to close, or -1 if it doesn't run. */
int trial_start(struct trial *trial, const struct perf_event_attr *attr);
/* Whether its count grows over a few reads. Each read runs code on the event's CPU. */
bool trial_moves(int fd);
/* Whether a host lets the event open and keeps it at 0. For events that any code causes. */
bool trial_is_filtered(struct trial *trial, const struct event *event);
/* Why the event can't be counted on its own, or NULL. `slots` leads it, unless NULL. */
const struct reason *trial_vet(struct trial *trial, const struct event *event,
                               const struct event *slots);
/* Why events that each run don't run together. */
const struct reason *trial_why_short(const struct trial *trial, enum trial_result result);
