/* Two recordings side by side: the tasks and the functions that changed most. PIDs and file names
 * differ from run to run, so both are matched by name. */
#pragma once

#include "analysis/compare_functions.h"
#include "model/source.h"

enum compare_recordings_scale {
    SCALE_AUTO, /* totals for two commands, which did a fixed job; otherwise rates */
    SCALE_TOTAL,
    SCALE_PER_SECOND,
};

struct compare_recordings_options {
    unsigned keys; /* enum row_key */
    enum compare_recordings_scale scale;
    double confidence;
};

#define FIGURE_CPU 0 /* CPU time is the first figure, and ranks the tasks */

struct task_comparison {
    char *name;                   /* raw, untrusted bytes */
    struct row *rows[SIDES];      /* of zeros where the task didn't run */
    struct value *figures[SIDES]; /* one for each of the comparison's columns */
};

struct recording_comparison {
    const struct layout *layouts[SIDES];
    uint64_t duration_ns[SIDES];
    struct metric *columns;
    size_t column_count, column_capacity;
    bool per_second;
    double confidence;
    struct task_comparison *total;
    struct task_comparison **tasks; /* the largest change in CPU time first */
    size_t task_count, task_capacity;
    struct profile *profiles[SIDES];
    char *functions_missing; /* why there are none, or NULL */
    struct function_comparisons functions;
};

/* Reads both sources to their ends. They must outlive the result. */
int compare_recordings_new(struct recording_comparison **comparison,
                           struct source *const sources[SIDES],
                           const struct compare_recordings_options *options,
                           struct failure *failure);
void compare_recordings_free(struct recording_comparison *comparison);
