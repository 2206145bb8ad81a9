/* What a run measures, fixed when it starts: the "header" line of JSON. It owns its strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "arch/topdown.h"
#include "base/expression/expression.h"
#include "base/reason.h"

#define BUILT_IN_LEVELS 2 /* of topdown; the deeper ones are the vendors' metrics */
#define DEEPEST_LEVEL 6
#define LAYOUT_MAX_KINDS 4
#define LAYOUT_MAX_COUNTERS 32 /* on one kind of core */
#define LAYOUT_MAX_REGIONS 8

struct counter {
    char *name;   /* unique on its kind: the event as typed, or the name that formulas use */
    double scale; /* from sysfs; 1 for most */
    bool rotates; /* shares the hardware, so a shortfall in running time is scaled, not partial */
    bool no_user, no_kernel; /* the modes that it leaves out */
    bool no_host;            /* it counts only in guests */
};

/* A machine without a PMU has one kind too, which holds its software events. */
struct core_kind {
    char *name; /* "cpu", "cpu_core", "cpu_atom", "armv8_pmuv3_0" */
    struct counter counters[LAYOUT_MAX_COUNTERS];
    size_t counter_count;
    size_t first_reading;     /* of its counters in a row's readings */
    int cycles, instructions; /* the counters that give IPC, or -1 */
    struct topdown_setup topdown;
    struct reason topdown_limit; /* the main way in which it falls short; not in recordings */
};

/* A key of "counts": the sum of the counters of that name on every kind. */
struct layout_event {
    char *name;
    struct reason missing; /* why no kind counts it */
    bool implied;          /* only a metric asked for it */
};

/* A key of "metrics", or a part of topdown below the built-in levels. */
struct layout_metric {
    char *name;
    char *description, *unit;                      /* the vendor's, or NULL */
    struct expression *formulas[LAYOUT_MAX_KINDS]; /* NULL where that kind has none */
    struct reason missing;                         /* why no row has a value */
    /* The rest is for a part, and 0 in any other metric. */
    char *parent;
    unsigned level;
    double threshold;   /* the share from which it is worth a look */
    char *sample_event; /* that finds its code, or NULL */
    bool has_children;
};

/* Code that is counted apart: the inside of a function, or what lies between two probes. */
struct region {
    char *name, *binary;
    struct layout *layout; /* of its rows; borrows all that it points to from the run's */
};

/* What rows tell of their tasks beyond names and places. */
enum layout_extra {
    EXTRA_USER = 1 << 0,
    EXTRA_COMMAND_LINE = 1 << 1,
    EXTRA_STATUS = 1 << 2, /* the state, and the resident memory */
};

struct layout {
    char *arch, *cpu_model; /* "x86_64", "GenuineIntel-6-8F" */
    char *target;           /* in words: "the machine", "process 812" */
    bool target_is_command;
    unsigned cpu_count; /* watched at the start */
    bool user_only, kernel_only;
    bool off_cpu;    /* rows have their time asleep and blocked */
    unsigned extras; /* enum layout_extra */
    struct core_kind kinds[LAYOUT_MAX_KINDS];
    size_t kind_count;
    size_t reading_count; /* the counters of all kinds */
    struct layout_event *events;
    size_t event_count;
    struct layout_metric *metrics;
    size_t metric_count, formula_bytes;
    struct reason ipc_missing, topdown_missing, wait_missing;
    char **notes; /* one line each, for the user: a step down, a caveat */
    size_t note_count;
    struct region regions[LAYOUT_MAX_REGIONS];
    size_t region_count;
    const struct region *region; /* in a region's layout, that region */
};

struct layout *layout_new(void);
void layout_free(struct layout *layout);
/* Counters are added to the newest kind. */
struct core_kind *layout_add_kind(struct layout *layout, const char *name);
/* Returns the counter's index on its kind. */
int layout_add_counter(struct layout *layout, const char *name, double scale, bool rotates);
void layout_add_event(struct layout *layout, const char *name, const struct reason *missing);
/* A note that is already there isn't repeated. */
void layout_add_note(struct layout *layout, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool layout_has_event(const struct layout *layout, const char *name);
/* Call once the layout has all its events and metrics. */
void layout_add_region(struct layout *layout, const char *name, const char *binary);

/* Takes what `metric` owns. Fails on a name that is taken, and past what a header line can hold. */
int layout_add_metric(struct layout *layout, struct layout_metric *metric, struct failure *failure);
void layout_metric_release(struct layout_metric *metric);
/* In any letter case, or NULL. */
const struct layout_metric *layout_find_metric(const struct layout *layout, const char *name);
