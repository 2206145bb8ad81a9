/* What exists now, from /proc. A source reports only what ran, so this is how a container that
 * sleeps is told from one that has ended. */
#pragma once

#include "model/row.h"

struct alive;

/* For rows that were summed by `keys`. */
struct alive *alive_list(unsigned keys);
void alive_free(struct alive *alive);
bool alive_has(const struct alive *alive, const struct identity *who);
