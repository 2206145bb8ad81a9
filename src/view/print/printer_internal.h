/* What the printer's three formats share. */
#pragma once

#include "metric/ranking.h"
#include "view/print/printer.h"

struct printer {
    FILE *out;
    struct print_options options;
    struct metric_table *metrics;
    struct ranking_order order;
    size_t printed; /* snapshots before this one */
    struct losses lost;
    struct cost cost;
};

/* One snapshot in the order that it is printed: tasks, then the rows that close it. */
struct listing {
    const struct snapshot *snapshot;
    const struct row **rows;
    size_t count;
    size_t cut; /* rows past the limit */
};

void printer_write_table(const struct printer *printer, const struct listing *listing);
void printer_write_csv(const struct printer *printer, const struct listing *listing);

/* Under a table: what its marks and dashes mean, what was lost, and what bpfpmu cost. */
void printer_write_notes(const struct printer *printer, const struct listing *listing);
