/* From a row's raw readings to counts and IPC, each with how far it can be trusted. A kind is a
 * kind of core, of which a hybrid CPU has several. */
#pragma once

#include "model/row.h"

#define ALL_KINDS (-1)

#define MEASURE_NOT_READ "no counter was read while this ran"
#define MEASURE_OTHER_KIND "this didn't run on a kind of core that counts it"
#define MEASURE_NO_CYCLES "no cycles were counted"

struct value {
    double number;
    unsigned flags; /* enum row_flag; none means exact */
    double error;   /* if estimated or scaled: two standard deviations, relative; 0 if unknown */
    const char *missing; /* why it isn't measured, or NULL; static, or the layout's */
    double margin; /* of a scaled topdown part: its error in its own unit, as the part may be 0 */
};

static inline struct value value_absent(const char *reason)
{
    return (struct value){.missing = reason};
}

bool measure_ran_on(const struct core_kind *kind, const struct row *row);
/* One of the scheduler's figures for the row. Gaps in the counters don't touch those. */
struct value measure_usage(const struct row *row, uint64_t amount);
/* The largest share of its time that a pinned counter missed. Under 0.1%, no value is flagged. */
double measure_gap(const struct layout *layout, const struct row *row);

/* The counter's index on the kind, or -1. */
int measure_find_counter(const struct core_kind *kind, const char *name);
/* One counter of one kind, times its sysfs scale, and scaled up if it rotates. */
struct value measure_counter(const struct layout *layout, const struct row *row, size_t kind,
                             size_t counter);
/* A key of "counts". `coverage`, unless NULL, gets the share of the time that it was counted. */
struct value measure_event(const struct layout *layout, const struct row *row, size_t event,
                           double *coverage);
/* Whether the event is a term of IPC, and so implausible whenever IPC is. */
bool measure_is_ipc_term(const struct layout *layout, size_t event);
/* The counters that IPC divides, whatever they are called, on one kind or ALL_KINDS. */
struct value measure_cycles(const struct layout *layout, const struct row *row, int kind);
struct value measure_instructions(const struct layout *layout, const struct row *row, int kind);
/* The lowest share of the time that a counter counted, among the counters that ran. */
double measure_coverage(const struct layout *layout, const struct row *row);
/* Only the IPC of ALL_KINDS is checked for FLAG_IMPLAUSIBLE. */
struct value measure_ipc(const struct layout *layout, const struct row *row, int kind);

/* Why no row of the run can have the figure, or NULL. */
const char *measure_ipc_missing(const struct layout *layout);
const char *measure_topdown_missing(const struct layout *layout);

/* Why the row's CPU time isn't split into user and system time, or NULL. */
const char *measure_split_missing(const struct row *row);
