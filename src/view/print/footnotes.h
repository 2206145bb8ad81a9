/* What goes under a table: what its marks mean, and the metrics that it lacks, by reason. */
#pragma once

#include <jansson.h>
#include <stdio.h>

struct footnotes {
    json_t *gaps; /* from a reason to the names */
    unsigned flags;
};

/* A zeroed struct footnotes is empty. Printing releases it. A NULL reason is no gap. */
void footnotes_add_gap(struct footnotes *notes, const char *name, const char *reason);
void footnotes_print(struct footnotes *notes, FILE *out);
