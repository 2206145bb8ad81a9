/* The metrics of -M. A formula's names are the layout's events, the columns that add up over time,
 * and duration_time. */
#pragma once

#include "base/expression/definitions.h"
#include "metric/metric.h"

#define FORMULA_DURATION "duration_time" /* the interval, in seconds */

/* What a name that needs no event stands for in a formula, or NULL if it is no such name. */
struct expression *formula_builtin(const char *name);
/* The column that adds up over time and has that name, or NULL. */
const struct metric *formula_column(const char *name);
/* The formula that holds on every kind of core, or NULL if they differ. */
const struct expression *formula_of_all_kinds(const struct layout *layout,
                                              const struct layout_metric *metric);
/* It has the flags of all that it is made from, and an error that follows from theirs. */
struct value formula_value(const struct layout_metric *metric, const struct measures *measures);

/* Adds metrics to the layout of a recording, from what that holds. Accepts NULL. */
int formula_add_to_recorded(struct layout *layout, const struct definitions *definitions,
                            struct failure *failure);
