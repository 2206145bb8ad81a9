/* A profile's functions, callers, binaries and branches as tables, JSON Lines or CSV. The caller
 * checks `out` for errors. The options for rows of tasks don't apply. */
#pragma once

#include "model/profile.h"
#include "view/print/printer.h"
#include "view/print/table.h"

#define PROFILE_TABLE_LIMIT 20

void profile_print_functions(FILE *out, const struct profile *profile,
                             const struct print_options *options);
/* A table has a tree for each function. Records hold each function's direct callers. */
void profile_print_callers(FILE *out, const struct profile *profile,
                           const struct print_options *options);
/* Whether the option `function` would choose any. */
bool profile_has_function(const struct profile *profile, const char *name);
void profile_print_binaries(FILE *out, const struct profile *profile,
                            const struct print_options *options);
/* Of a profile with sleeps. */
void profile_print_causes(FILE *out, const struct profile *profile,
                          const struct print_options *options);
/* The column that says how much some code had: its samples, or its time off the CPU. */
void profile_add_amount_column(struct table *table, const struct profile_setup *setup);
void profile_add_amount(struct table *table, const struct profile_setup *setup,
                        const struct profile_weight *weight);
/* The line above a table of samples. */
void profile_print_title(FILE *out, const char *title, const struct profile_setup *setup,
                         const struct profile_weight *total);
/* A table comes twice: by count, and by mispredicts. */
void profile_print_branches(FILE *out, const struct profile *profile,
                            const struct print_options *options);
/* What was lost or left out: under the tables, as a "profile" line of JSON, or beside CSV as
 * warnings. */
void profile_print_losses(FILE *out, const struct profile *profile,
                          const struct print_options *options);
