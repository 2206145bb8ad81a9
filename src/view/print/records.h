/* Writes flat JSON objects as JSON Lines or as CSV, so that a view describes its lines once. */
#pragma once

#include "recording/jsonl/value.h"
#include "view/print/csv.h"
#include "view/print/printer.h"

struct lines {
    struct csv csv;
    const char *const *columns; /* NULL for JSON */
};

/* `columns` are the keys that CSV shows, and end with NULL. Its heading is written now. */
struct lines lines_start(FILE *out, const struct print_options *options,
                         const char *const *columns);
/* Takes the line. In CSV, a key that it lacks is an empty cell, and a list is joined by spaces. */
void lines_write(struct lines *lines, json_t *line);
/* Fails if anything written to `out` was lost. */
int lines_flush(FILE *out, struct failure *failure);
