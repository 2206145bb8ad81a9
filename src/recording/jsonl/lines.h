/* The lines that --format json and recordings share. docs/formats.md describes them. */
#pragma once

#include <stdio.h>

#include "base/failure.h"
#include "model/neighbours.h"
#include "model/snapshot.h"
#include "recording/jsonl/value.h"

/* What a recording keeps apart. Every key but KEY_CPU follows from these three. */
#define KEYS_RECORDED (KEY_THREAD | KEY_COMM | KEY_CGROUP)

/* How the rows of a file are written. */
struct line_style {
    unsigned keys;
    bool compact; /* for recordings: leave out what the header or a default implies */
};

void header_line_write(FILE *out, const struct layout *layout, unsigned keys);
/* A "total" carries the snapshot's losses and cost. */
void row_line_write(FILE *out, const struct snapshot *snapshot, const struct row *row,
                    struct line_style style);
/* What follows the tasks: `other` (which may be NULL), unattributed, outside, idle and total. */
void closing_lines_write(FILE *out, const struct snapshot *snapshot, const struct row *other,
                         struct line_style style);
void end_line_write(FILE *out, const struct losses *lost, const struct cost *cost);

/* A failure gives only the cause: the caller adds the file and the line. */
int header_line_read(const struct node *line, struct layout **layout, unsigned *keys,
                     struct failure *failure);
/* Adds the row to the snapshot; a total also sets the snapshot's time, losses and cost. */
int row_line_read(const struct node *line, enum row_type type, struct snapshot *snapshot,
                  struct failure *failure);

/* The "lost" and "cost" objects of a line. An absent number reads as 0. */
void overhead_to_json(json_t *line, const struct losses *lost, const struct cost *cost);
void overhead_from_json(const struct node *line, struct losses *lost, struct cost *cost);

/* The "neighbour" and "waits" lines of --format json. The caller adds the time. */
json_t *neighbour_to_json(const struct neighbour *neighbour, uint64_t all_wait_ns);
json_t *waits_to_json(const struct waits *waits);

/* Writes the strings that a row summed by `keys` has; with `keys` of 0, every known string. */
void identity_strings_to_json(json_t *line, const struct identity *who, unsigned keys);
/* Borrows the strings from `line`. Returns the first key whose value isn't text, or NULL. */
const char *identity_strings_from_json(const struct node *line, struct identity *who);

/* The header's "metrics" and "implied_events", which it has only if there are metrics. */
void header_metrics_to_json(json_t *line, const struct layout *layout);
int header_metrics_read(const struct node *line, struct layout *layout, struct failure *failure);

/* A "topdown" of a PMU in the header, or of sampling. It is null where there is no method. */
json_t *topdown_setup_to_json(const struct topdown_setup *setup);
int topdown_setup_read(const struct node *topdown, struct topdown_setup *setup,
                       struct failure *failure);
