/* A record is a flat JSON object. A view describes each of its results as a record, once, and every
 * format for programs follows. */
#pragma once

#include "recording/jsonl/value.h"
#include "view/print/csv.h"
#include "view/print/printer.h"

struct records {
    const struct format *format;
    struct csv csv;
    const char *const *columns;
};

/* `columns` are the keys that a format of one table shows, and end with NULL; "a.b" is the key b
 * of the object a. Such a format's
 * headings are written now. */
struct records records_start(FILE *out, const struct print_options *options,
                             const char *const *columns);
/* Takes the record. */
void records_write(struct records *records, json_t *record);
/* Fails if anything written to `out` was lost. */
int records_flush(FILE *out, struct failure *failure);

/* For view/format.c. In CSV, an absent key is an empty cell, and a list is joined by spaces. */
void records_write_json(struct records *records, json_t *record);
void records_write_csv(struct records *records, json_t *record);
