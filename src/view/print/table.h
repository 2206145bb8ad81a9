/* Text in aligned columns. Cells may be untrusted bytes: they are escaped for a terminal. */
#pragma once

#include <stdio.h>

#include "metric/metric.h"

enum table_align {
    TABLE_LEFT,
    TABLE_RIGHT,
};

struct table;

struct table *table_new(void);
/* Add every column before the first cell. It widens from `min_width` to hold its cells. */
void table_add_column(struct table *table, const char *heading, enum table_align align,
                      size_t min_width);
/* Cells fill the lines from left to right. */
void table_add_text(struct table *table, const char *text);
/* Frees `text`. NULL is an empty cell. */
void table_take_text(struct table *table, char *text);
/* `mark` hangs in the gap after the text, so that digits stay aligned. */
void table_add_marked(struct table *table, const char *text, char mark);
void table_add_value(struct table *table, enum metric_unit unit, struct value value);
/* An exact value, or NAN for none. */
void table_add_number(struct table *table, enum metric_unit unit, double number);
/* Prints the headings and the lines, and frees the table. */
void table_finish(struct table *table, FILE *out);

/* The columns that a line of `out` may take: a terminal's, or else a wide page's. */
size_t table_page_width(FILE *out);
/* One line of prose, escaped. On a terminal it is folded between words. */
void table_print_note(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
