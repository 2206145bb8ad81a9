/* How two commands compare: the progress, the result and the gates. */
#pragma once

#include <jansson.h>

#include "analysis/compare_runs.h"
#include "view/print/printer.h"
#include "view/print/table.h"

enum compare_runs_end {
    END_CLEAR,
    END_RUN_LIMIT,
    END_TIME_LIMIT,
    END_INTERRUPTED,
    END_FAILED,
};

struct compare_runs_result {
    const struct run_comparison *comparison;
    const struct layout *layout;
    const char *const *commands; /* of each side */
    enum compare_runs_end end;
};

void compare_runs_print(FILE *out, const struct print_options *options,
                        const struct compare_runs_result *result);
/* Both return a line for the caller to free. "time +2.9% (+1.1% to +4.6%)", for the first metric
 * that is still wanted. */
char *compare_runs_progress(const struct run_comparison *comparison);
/* "gate tripped: instructions +1.00% (+0.99% to +1.01%) is past the limit of +0.50%". */
char *gate_describe(const struct run_comparison *comparison, const struct gate *gate);

/* The CHANGE, interval and verdict columns, and a line's cells for them. */
void estimate_add_columns(struct table *table, double confidence);
void estimate_add_cells(struct table *table, struct confidence_interval estimate, bool in_points);
/* Sets "change", "low", "high" and "verdict". */
void estimate_set_json(json_t *line, struct confidence_interval estimate);
