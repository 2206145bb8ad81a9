/* The metrics that a run was asked for, as formulas over events that the plan counts. */
#pragma once

#include "base/expression/definitions.h"
#include "pmu/vendor/expansion.h"

struct metric_plan {
    struct event_context context; /* of any kind of core */
    builtin_lookup builtin;
    const struct event_list *typed; /* -e */
    /* Has the event counted, unless the same already is on that kind of core. Returns the name that
     * it is counted by, or NULL after a failure. */
    const char *(*count_event)(void *planner, const char *event, size_t kind);
    void *planner;
};

/* Adds them to the layout. A metric that can't be had here is no failure: it says why. */
int metric_plan_add(const struct metric_plan *plan, const struct definitions *definitions,
                    struct layout *layout, struct failure *failure);
/* The same for one definition. Takes `metric`, which has its name, and its place if it is a part.
 */
int metric_plan_add_one(const struct metric_plan *plan, const struct definition *definition,
                        struct layout_metric *metric, struct layout *layout,
                        struct failure *failure);
/* Adds the children of a part of topdown; with a NULL `part`, of the one for memory. A note says
 * why if that doesn't reach `level`. */
int metric_plan_add_topdown(const struct metric_plan *plan, const char *part, unsigned level,
                            struct layout *layout, struct failure *failure);
/* Once the layout has its events: a metric that needs a missing one is missing too. With
 * no PMU at all, which event it is doesn't matter. */
void metric_plan_note_missing(struct layout *layout, bool has_pmu);

/* Whether it is duration_time, user_time or system_time. */
bool metric_plan_is_time(const char *name);
/* Adds a metric of that time, in nanoseconds, unless it is there. */
int metric_plan_add_time(const char *name, builtin_lookup builtin, struct layout *layout,
                         struct failure *failure);
