/* Neighbours as a table, JSON Lines or CSV. */
#pragma once

#include "model/neighbours.h"
#include "view/print/printer.h"

struct neighbour_printer;

/* Uses the format, separator, keys and limit of `options`. */
struct neighbour_printer *neighbour_printer_new(FILE *out, const struct print_options *options);
void neighbour_printer_free(struct neighbour_printer *printer);
/* Adds a source's snapshot to the sum. */
void neighbour_printer_add(struct neighbour_printer *printer, const struct snapshot *snapshot);
/* Writes and flushes the sum, and starts a new one. */
int neighbour_printer_print(struct neighbour_printer *printer, struct failure *failure);

/* For views that draw their own table. Both are safe for a terminal, and the caller's to free. */
/* "ffmpeg in /batch", "[CPU limit of /web]", "[its own tasks]". */
char *neighbour_label(const struct neighbour *neighbour);
/* "Waited 1.20s for a CPU, 5310 times: mean 226us, longest 12.0ms, 1.6% over 1ms". */
char *neighbours_summary(const struct neighbours *neighbours);
