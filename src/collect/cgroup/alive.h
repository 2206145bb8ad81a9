/* The tasks, cgroups and containers that exist now, from /proc. A source reports only what ran, so
 * it can't tell a sleeping container from an ended container. */
#pragma once

#include "model/row.h"

struct alive;

/* For rows that were summed by `keys`. */
struct alive *alive_list(unsigned keys);
void alive_free(struct alive *alive);
bool alive_has(const struct alive *alive, const struct identity *who);
