/* What exists now, from /proc. A source reports only what ran, so this is how a container that
 * sleeps is told from one that has ended. */
#pragma once

#include "model/row.h"

struct census;

/* For rows that were summed by `keys`. */
struct census *census_take(unsigned keys);
void census_free(struct census *census);
bool census_has(const struct census *census, const struct identity *who);
