/* Running totals, kept by thread to allow any grouping afterwards. */
#pragma once

#include "model/snapshot.h"

/* Past this many rows, the half that used the least CPU is summed as "other". */
#define TOTALS_MAX_ROWS 100000

struct totals;

/* Of `keys`, only KEY_CPU matters. */
struct totals *totals_new(const struct layout *layout, unsigned keys);
void totals_free(struct totals *totals);
void totals_add(struct totals *totals, const struct snapshot *snapshot);
void totals_clear(struct totals *totals);
/* Valid until the totals next change. */
const struct snapshot *totals_result(struct totals *totals);
