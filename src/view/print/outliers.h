/* Points to the intervals that stand out, with the --from and --to that select each. */
#pragma once

#include <stdio.h>

#include "analysis/outliers.h"

/* Both write nothing if none does. The first starts with a blank line. */
void outliers_print(FILE *out, const struct outliers *outliers);
void outliers_print_json(FILE *out, const struct outliers *outliers);
