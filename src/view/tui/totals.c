#include "view/tui/totals.h"

#include <stdlib.h>

#include "base/memory.h"
#include "metric/ranking.h"
#include "metric/rollup.h"

#define FINEST_KEYS (KEY_THREAD | KEY_COMM | KEY_CGROUP | KEY_CONTAINER)

struct totals {
    const struct layout *layout;
    unsigned keys;
    struct rollup *rollup;
};

struct totals *totals_new(const struct layout *layout, unsigned keys)
{
    struct totals *totals = memory_new(1, sizeof(*totals));

    totals->layout = layout;
    totals->keys = FINEST_KEYS | (keys & KEY_CPU);
    totals->rollup = rollup_new(totals->layout, totals->keys);
    return totals;
}

void totals_free(struct totals *totals)
{
    if (!totals)
        return;
    rollup_free(totals->rollup);
    free(totals);
}

static void shed_smallest(struct totals *totals)
{
    struct snapshot kept = *rollup_result(totals->rollup);
    struct rollup *smaller = rollup_new(totals->layout, totals->keys);
    struct ranking ranking;

    ranking_make(&ranking, &kept, NULL, TOTALS_MAX_ROWS / 2);
    kept.rows = (struct row **)ranking.rows;
    kept.row_count = ranking.count;
    kept.other = ranking.other;
    rollup_add(smaller, &kept);
    ranking_release(&ranking);
    rollup_free(totals->rollup);
    totals->rollup = smaller;
}

void totals_add(struct totals *totals, const struct snapshot *snapshot)
{
    rollup_add(totals->rollup, snapshot);
    if (rollup_result(totals->rollup)->row_count > TOTALS_MAX_ROWS)
        shed_smallest(totals);
}

void totals_clear(struct totals *totals)
{
    rollup_clear(totals->rollup);
}

const struct snapshot *totals_result(struct totals *totals)
{
    return rollup_result(totals->rollup);
}
