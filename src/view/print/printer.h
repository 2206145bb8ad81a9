/* Writes summed snapshots as a table, JSON Lines or CSV. */
#pragma once

#include <stdio.h>

#include "base/failure.h"
#include "model/snapshot.h"

enum print_format {
    PRINT_TABLE,
    PRINT_JSON,
    PRINT_CSV,
};

struct print_options {
    enum print_format format;
    const char *separator; /* of CSV; NULL for a comma */
    unsigned keys;         /* enum row_key */
    const char *sort;      /* a column; NULL for CPU time */
    long limit;            /* rows; 0 for all, -1 for the format's default */
    bool repeating;        /* one block per interval, as in top -b, not one of totals */
    bool advice;           /* under a table, what limits the busiest rows */
};

struct printer;

/* Fails on a column that doesn't exist. Writes nothing yet. */
int printer_new(struct printer **printer, FILE *out, const struct layout *layout,
                const struct print_options *options, struct failure *failure);
void printer_free(struct printer *printer);
/* Both flush, and fail if the output can't be written. `snapshot` is a rollup's result. */
int printer_print(struct printer *printer, const struct snapshot *snapshot,
                  struct failure *failure);
int printer_finish(struct printer *printer, struct failure *failure);

/* A line on stderr for each kind of loss, with its remedy. Tables and JSON say it themselves. */
void printer_warn_of_losses(const struct losses *lost);
