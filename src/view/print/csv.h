/* CSV as in RFC 4180, but with plain newlines, and safe to open in a spreadsheet. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct csv {
    FILE *out;
    const char *separator; /* NULL for a comma */
    bool in_line;
};

/* Untrusted bytes. NULL is an empty cell. What would start a formula gets an apostrophe first. */
void csv_text(struct csv *csv, const char *bytes);
/* Whole if it is, and otherwise with up to six decimals. NAN is an empty cell. */
void csv_number(struct csv *csv, double number);
void csv_end_line(struct csv *csv);
