/* --sort and --limit: a snapshot's rows in order, with what is cut summed as "other". */
#pragma once

#include "base/failure.h"
#include "metric/metric.h"
#include "model/snapshot.h"

struct ranking_order {
    const struct metric *metric;
    bool ascending;
};

/* A column, after an optional + (lowest first) or - (highest first). NULL is CPU time. */
int ranking_parse_order(struct ranking_order *order, const struct metric_table *table,
                        const char *column, struct failure *failure);

/* It borrows the snapshot's rows. */
struct ranking {
    const struct row **rows;
    size_t count;
    size_t cut;        /* rows past the limit */
    struct row *other; /* those and the snapshot's own "other"; NULL if there is neither */
};

/* Rows that lack the value come last, and ties go by CPU time. An `order` of NULL is by CPU time
 * alone, and a `limit` of 0 keeps all. */
void ranking_make(struct ranking *ranking, const struct snapshot *snapshot,
                  const struct ranking_order *order, size_t limit);
void ranking_release(struct ranking *ranking);

/* Adds a row of `snapshot` that isn't listed to `*other`, which is made when first needed. */
void ranking_add_to_other(struct row **other, const struct row *row,
                          const struct snapshot *snapshot);
