/* From an event as typed to its attr on one kind of core. A name is looked for in the CPU's table,
 * then in its PMU's events/ folder, then among the generic events, then on the other PMUs, and
 * last in the vendor's lists. */
#pragma once

#include "pmu/machine.h"

#define EVENT_NAME_SIZE (2 * EVENT_TEXT_SIZE + 16)

enum event_meaning {
    MEANS_OTHER,
    MEANS_CYCLES,
    MEANS_INSTRUCTIONS,
    MEANS_BRANCHES,
    MEANS_SLOTS,
    MEANS_SLOTS_METRIC, /* opens only in a group that slots leads */
};

struct event {
    char name[EVENT_NAME_SIZE]; /* as typed, but without spaces and in the usual letter case */
    bool found;                 /* if not, the name is all there is */
    bool of_vendor;             /* the vendor's lists have it, found or not */
    bool on_core;               /* it takes one of the core's counters */
    bool must_be_pinned;        /* it doesn't take turns, unless it can run no other way */
    enum event_meaning meaning;
    struct perf_event_attr attr;
    double scale;
};

struct event_context {
    struct machine *machine;
    const struct core *core;
    bool user_only, kernel_only;
    bool for_sampling;
};

/* Fills one event for each kind of core, whatever the context's `core`. Fails on bad terms and on
 * names that no known CPU has; one that a kind merely lacks isn't `found` there. A vendor's
 * event that counts for a whole package gives -EXDEV. */
int event_resolve(struct event events[LAYOUT_MAX_KINDS], const struct event_spec *spec,
                  struct event_context context, struct failure *failure);
/* A bare name, on the context's core, without the vendor's lists. Returns `found`. */
bool event_resolve_name(struct event *event, const char *name, const struct event_context *context);
/* The same for an event of the vendor's lists. */
bool event_resolve_vendor(struct event *event, const char *name,
                          const struct event_context *context);
/* Whether both were found, and count the same. */
bool event_is_same(const struct event *a, const struct event *b);
