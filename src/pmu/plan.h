/* Which events to open on each kind of core, and in which groups. */
#pragma once

#include <linux/perf_event.h>

#include "base/cpuset.h"
#include "base/expression/definitions.h"
#include "base/failure.h"
#include "model/layout.h"

#define PLAN_MAX_GROUPS 24

struct plan_request {
    const char *sysfs, *procfs;
    const char *event_lists;   /* --event-lists, or NULL */
    const struct cpuset *cpus; /* online and watched; no other CPU is tried */
    const char *events;        /* -e lists joined by commas, or NULL for the default events */
    const struct definitions *metrics; /* -M, or NULL */
    /* What a name in a metric stands for if it needs no event; else NULL. */
    struct expression *(*builtin)(const char *name);
    int topdown_level;          /* from 0; -1 for 1 by default, and 0 with -e or -M */
    const char *topdown_part;   /* --td-part, or NULL */
    const char *topdown_method; /* --td-method, or NULL */
    bool user_only, kernel_only;
    bool beside_sampling;    /* a counter is held for our own sampling event */
    bool leave_watchdog;     /* leave the NMI watchdog a counter, even while it is off */
    unsigned leave_counters; /* general counters to leave to other programs */
};

/* A run of counters, the first of which leads. Its attr is pinned unless the group rotates. */
struct plan_group {
    size_t first, count;
    bool rotates;
};

/* Counter i is counter i of the same kind in the layout. Software events share one pinned group. */
struct plan_kind {
    struct cpuset cpus; /* every CPU number belongs to one kind, so that any can come online */
    struct perf_event_attr attrs[LAYOUT_MAX_COUNTERS]; /* complete, but for `disabled` */
    size_t counter_count;
    struct plan_group groups[PLAN_MAX_GROUPS];
    size_t group_count;
    /* Events that stand for the counters which the run leaves alone. A sampler must fit beside
     * them too. */
    struct perf_event_attr reserved[LAYOUT_MAX_COUNTERS];
    size_t reserved_count;
};

struct plan {
    struct plan_kind kinds[LAYOUT_MAX_KINDS];
    size_t kind_count;
    unsigned concessions; /* how much was given up for want of counters; 0 if nothing was */
};

/* Tries the groups on one CPU of each kind, and fills in an empty layout but for `target`,
 * `cpu_count` and `wait_missing`. An event that this machine lacks is no failure: the layout says
 * why it is missing. Unknown names, missing privileges and perf_event_paranoid are. */
int plan_make(struct plan *plan, struct layout *layout, const struct plan_request *request,
              struct failure *failure);

/* Opens an event for every task on `cpu`. Returns the descriptor or a negative errno, with the
 * cause and the remedy in `failure`. `leader` is -1 for a group's first. */
int plan_open_event(const struct perf_event_attr *attr, int cpu, int leader, const char *procfs,
                    struct failure *failure);
