/* Repeated runs of one command, and the parts that a comparison of two shares. */
#pragma once

#include <jansson.h>

#include "analysis/runs.h"
#include "view/print/printer.h"

void runs_print(FILE *out, const struct print_options *options, const struct layout *layout,
                const struct runs *runs);

/* A "run" line. */
json_t *run_to_json(const struct runs *runs, size_t run);
/* The names of a set of enum row_flag. */
json_t *flags_to_json(unsigned flags);
/* Above a table of runs: the regions that its figures are of, if there are any. */
void runs_print_regions(FILE *out, const struct layout *layout);
