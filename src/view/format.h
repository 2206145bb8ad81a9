/* The values of --format. The options, their help and the shell's completion follow from the table
 * in format.c. A format is either printed or exported. */
#pragma once

#include <stdbool.h>

#include "base/failure.h"

struct export_job;
struct json_t;
struct listing;
struct printer;
struct records;

enum export_input {
    EXPORT_ROWS,
    EXPORT_SAMPLES,
    EXPORT_BRANCHES,
};

struct format {
    const char *name;

    /* Printed: top, stat, compare and report offer these. */
    void (*write_rows)(const struct printer *printer, const struct listing *listing);
    /* All other results are records (view/print/records.h), unless the format is for people. */
    void (*write_record)(struct records *records, struct json_t *record);

    /* Exported: only report offers these. `prepare` may be NULL. */
    int (*export)(const struct export_job *job, struct failure *failure);
    int (*prepare)(struct export_job *job, struct failure *failure);
    enum export_input needs;

    /* Of a printed format. */
    bool for_people;  /* aligned tables with notes, cut to the top rows by default */
    bool one_table;   /* a line of headings, then lines of that shape alone */
    bool has_context; /* JSON lines describe the run, before and after its results */
};

/* In any letter case, and with white space allowed around the name. NULL if there is none. */
const struct format *format_find(const char *name);
/* The names of the exports or of the printed formats, for the caller to free. Commas join them,
 * except that `before_last` comes before the last. */
char *format_names(bool exports, const char *before_last);
