/* Writes summed snapshots in any printed format. */
#pragma once

#include <stdio.h>

#include "analysis/sleeps.h"
#include "base/failure.h"
#include "model/snapshot.h"
#include "view/format.h"

struct print_options {
    const struct format *format;
    const char *separator; /* of CSV; NULL for a comma */
    unsigned keys;         /* enum row_key */
    const char *sort;      /* a column; NULL for CPU time */
    bool by_total;         /* orders functions and binaries by %TOTAL, not %SELF */
    const char *function;  /* whose callers to show; NULL for the hottest */
    long limit;            /* rows; 0 for all, -1 for the format's default */
    bool repeating;        /* one block per interval, as in top -b, and no block of totals */
    bool advice;           /* under a table, what limits the busiest rows */
    enum idle_choice idle; /* for the causes of time off the CPU */
};

/* How many of `count` entries to show. Without --limit, people get `usual` and programs get all. */
size_t print_limit(const struct print_options *options, size_t usual, size_t count);

/* Fails on a column that doesn't exist. Writes nothing yet. */
int printer_new(struct printer **printer, FILE *out, const struct layout *layout,
                const struct print_options *options, struct failure *failure);
void printer_free(struct printer *printer);
/* Both flush, and fail if the output can't be written. `snapshot` is a rollup's result. */
int printer_print(struct printer *printer, const struct snapshot *snapshot,
                  struct failure *failure);
int printer_finish(struct printer *printer, struct failure *failure);

/* A line on stderr for each kind of loss, with its remedy. Tables and JSON report losses
 * themselves. */
void printer_warn_of_losses(const struct losses *lost);
