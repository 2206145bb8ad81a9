/* What a row's raw readings mean: counts, IPC and topdown, each with how far it can be trusted.
 * Rows are summed first and measured afterwards, so no ratio is ever averaged. */
#pragma once

#include "model/row.h"

struct value {
    double number;
    unsigned flags; /* enum row_flag; none means exact */
    double error;   /* if estimated or scaled: two standard deviations, relative; 0 if unknown */
    const char *missing; /* why it isn't measured, or NULL; static, or the layout's */
    double margin; /* of a scaled topdown part: its error in its own unit, as the part may be 0 */
};

struct kind_measures {
    bool ran; /* on this kind of core */
    struct value ipc;
    struct topdown topdown; /* no parts if `topdown.missing` says why */
    unsigned topdown_flags;
    double topdown_error;              /* relative to the whole */
    double margins[TOPDOWN_MAX_PARTS]; /* of the parts, if they are scaled */
};

/* It borrows the layout and the row. */
struct measures {
    const struct layout *layout;
    const struct row *row;
    uint64_t interval_ns;
    unsigned flags;   /* the row's own, and all that its readings imply */
    struct value ipc; /* over every kind of core */
    struct kind_measures kinds[LAYOUT_MAX_KINDS];
    /* The one kind that the row ran on. NULL, with the reason, if it has no topdown or ran on
     * several kinds, whose slots don't add up. */
    const struct kind_measures *topdown;
    const char *topdown_missing;
};

/* `measures` points into itself, so don't copy it. */
void measure_row(struct measures *measures, const struct layout *layout, const struct row *row,
                 uint64_t interval_ns);

#define ALL_KINDS (-1)

/* Whether outputs give the value's error. Older recordings have none for what is scaled. */
bool measure_has_error(struct value value);
/* The largest error among the row's counts and IPC that have `flag`, and for FLAG_SCALED its
 * topdown. */
double measure_worst_error(const struct measures *measures, unsigned flag);

/* Partial where a hidden switch took time from the row. A total loses none that way. */
struct value measure_cpu_time(const struct row *row);

/* Its index on the kind, or -1. */
int measure_find_counter(const struct core_kind *kind, const char *name);
/* One counter of one kind, times its sysfs scale, and scaled up if it rotates. */
struct value measure_counter(const struct layout *layout, const struct row *row, size_t kind,
                             size_t counter);
/* A key of "counts". `coverage`, unless NULL, gets the share of the time that it was counted. */
struct value measure_event(const struct layout *layout, const struct row *row, size_t event,
                           double *coverage);
/* Whether the event is one that IPC divides, and so as implausible as that is. */
bool measure_is_ipc_term(const struct layout *layout, size_t event);
/* The counters that IPC divides, whatever they are called, on one kind or ALL_KINDS. */
struct value measure_cycles(const struct layout *layout, const struct row *row, int kind);
struct value measure_instructions(const struct layout *layout, const struct row *row, int kind);
/* The lowest share of the time that any of the row's counters counted, of those that did. */
double measure_coverage(const struct layout *layout, const struct row *row);

#define MEASURE_NO_PART "this CPU or topdown level doesn't give it"

/* A topdown part by its JSON name, on one kind or ALL_KINDS. */
struct value measure_part(const struct measures *measures, int kind, enum topdown_family family,
                          const char *name);

/* Why no row of the run can have it, or NULL. */
const char *measure_ipc_missing(const struct layout *layout);
const char *measure_topdown_missing(const struct layout *layout);

/* Why the row's CPU time isn't split into user and system time, or NULL. */
const char *measure_split_missing(const struct row *row);

#define FLAG_COUNT 5
struct flag_name {
    enum row_flag flag;
    char mark;        /* follows a number in a table */
    const char *name; /* "scaled" */
    const char *meaning;
};
/* The gravest first. */
extern const struct flag_name flag_names[FLAG_COUNT];
/* NULL if there are no flags. */
const struct flag_name *measure_gravest_flag(unsigned flags);

/* "topdown", "cpi_stack" or "stalls". */
const char *measure_family_name(enum topdown_family family);
