/* What the writers of rows share. */
#pragma once

#include "metric/ranking.h"
#include "view/print/printer.h"

struct printer {
    FILE *out;
    struct print_options options;
    struct metric_table *metrics;
    struct ranking_order order;
    size_t printed; /* snapshots so far */
    struct losses lost;
    struct cost cost;
    struct printer *regions[LAYOUT_MAX_REGIONS];
};

/* A snapshot's rows in printing order: the tasks, then other, idle, the total and the like. */
struct listing {
    const struct snapshot *snapshot;
    const struct row **rows;
    size_t count;
    size_t cut; /* rows past the limit */
};

void printer_write_table(const struct printer *printer, const struct listing *listing);
void printer_write_json(const struct printer *printer, const struct listing *listing);
void printer_write_csv(const struct printer *printer, const struct listing *listing);

/* Under a table: what its marks and dashes mean, what was lost, and what bpfpmu cost. */
void printer_write_notes(const struct printer *printer, const struct listing *listing);
/* The same under a region's table. */
void printer_write_region_notes(const struct printer *printer, const struct listing *listing);
/* Writes the rows of each of the snapshot's regions, in the printer's format. */
void printer_write_regions(const struct printer *printer, const struct snapshot *snapshot);
