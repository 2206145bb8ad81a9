/* Running totals for each row since the start. They are sums of each interval's scaled change, so
 * none falls when tasks exit or coverage changes. */
#pragma once

#include "model/snapshot.h"
#include "view/serve/series.h"

struct counters_row {
    struct labels key, names; /* what identifies the row, and what its container is called */
    struct row *waiting;      /* what ran since its rotating counters were last added up */
    uint64_t waiting_ns;
    struct identity who; /* owns its strings */
    uint64_t gone_since; /* 0 while the row's task or container exists */
    double totals[];     /* one for each series; NaN until the series is measured */
};

struct counters {
    const struct layout *layout;
    struct series_list *series;
    unsigned keys;
    size_t limit, task_rows;
    struct counters_row **rows; /* oldest first */
    size_t row_count, row_capacity;
    struct htab *by_key;
    struct losses lost;
    struct cost cost;
    struct counters *regions[LAYOUT_MAX_REGIONS];
};

/* Beyond `limit` rows of tasks, new rows are added to "other". Borrows the layout. */
struct counters *counters_new(const struct layout *layout, unsigned keys, size_t limit);
void counters_free(struct counters *counters);
/* `snapshot` is a rollup's result. */
void counters_add(struct counters *counters, const struct snapshot *snapshot);

typedef bool (*counters_exists)(const struct identity *who, void *context);

/* Removes the rows that neither ran nor existed for `linger_ns`. `now` is above 0, on any clock. */
void counters_expire(struct counters *counters, uint64_t now, uint64_t linger_ns,
                     counters_exists exists, void *context);
