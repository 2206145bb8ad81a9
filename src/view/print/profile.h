/* A profile's functions and branches as tables, JSON Lines or CSV. The caller checks `out` for
 * errors. Of the options, these use the format, the separator and the limit. */
#pragma once

#include "model/profile.h"
#include "view/print/printer.h"

#define PROFILE_TABLE_LIMIT 20

void profile_print_functions(FILE *out, const struct profile *profile,
                             const struct print_options *options);
/* A table comes twice: by count, and by mispredicts. */
void profile_print_branches(FILE *out, const struct profile *profile,
                            const struct print_options *options);
/* What was lost or left out: under the tables, as a "profile" line of JSON, or beside CSV as
 * warnings. */
void profile_print_losses(FILE *out, const struct profile *profile,
                          const struct print_options *options);
