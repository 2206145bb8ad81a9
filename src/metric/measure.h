/* What a row's raw readings mean: counts, IPC and topdown, each with how far it can be trusted.
 * Rows are summed first and measured afterwards, so no ratio is ever averaged. */
#pragma once

#include "metric/counts.h"

struct kind_measures {
    bool ran; /* on this kind of core */
    struct value ipc;
    struct topdown topdown; /* no parts if `topdown.missing` says why */
    unsigned topdown_flags;
    double topdown_error;       /* relative to the whole */
    double margins[PART_COUNT]; /* of the parts, if they are scaled */
};

/* Borrows the layout and the row. */
struct measures {
    const struct layout *layout;
    const struct row *row;
    uint64_t interval_ns;
    unsigned flags;   /* the row's own, and all that its readings imply */
    struct value ipc; /* over every kind of core */
    struct kind_measures kinds[LAYOUT_MAX_KINDS];
    /* The one kind that the row ran on. NULL, with the reason, if the row has no topdown or ran on
     * several kinds, whose slots don't add up. */
    const struct kind_measures *topdown;
    const char *topdown_missing;
};

/* `measures` points into itself, so don't copy it. */
void measure_row(struct measures *measures, const struct layout *layout, const struct row *row,
                 uint64_t interval_ns);

/* For programs to read: the row's flags, with FLAG_PARTIAL for however slight a gap. */
unsigned measure_strict_flags(const struct measures *measures);
/* Whether outputs give the value's error. Older recordings have none for what is scaled. */
bool measure_has_error(struct value value);
/* The largest error among the row's counts, metrics and IPC that have `flag`, and for FLAG_SCALED
 * its topdown. */
double measure_worst_error(const struct measures *measures, unsigned flag);

/* The kind of core on which the row spent most cycles. */
const struct kind_measures *measure_busiest_kind(const struct measures *measures);

#define MEASURE_NO_PART "this CPU or topdown level doesn't give it"

/* A topdown part on one kind or ALL_KINDS. */
struct value measure_part(const struct measures *measures, int kind, const struct part *part);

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
