/* Running totals for each row since the start. They are sums of each interval's scaled change, so
 * none falls when tasks exit or coverage changes. */
#pragma once

#include "model/snapshot.h"
#include "view/serve/series.h"

struct counters_row {
    char *key, *labels;
    struct row *waiting; /* what ran since its rotating counters were last added up */
    uint64_t waiting_ns;
    struct identity who; /* with its own copies of `cgroup` and `container_id`, and no names */
    uint64_t gone_since; /* 0 while it exists */
    double totals[];     /* one for each series; NaN until it is measured */
};

struct counters {
    const struct layout *layout;
    struct quantities *quantities;
    unsigned keys;
    size_t limit, task_rows;
    struct counters_row **rows; /* oldest first */
    size_t row_count, row_capacity;
    struct htab *by_key;
    struct losses lost;
    struct cost cost;
};

/* Beyond `limit` rows of tasks, new ones are added to "other". It borrows the layout. */
struct counters *counters_new(const struct layout *layout, unsigned keys, size_t limit);
void counters_free(struct counters *counters);
/* `snapshot` is a rollup's result. */
void counters_add(struct counters *counters, const struct snapshot *snapshot);

typedef bool (*counters_exists)(const struct identity *who, void *context);

/* Removes the rows that neither ran nor existed for `linger_ns`. `now` is above 0, on any clock. */
void counters_expire(struct counters *counters, uint64_t now, uint64_t linger_ns,
                     counters_exists exists, void *context);
