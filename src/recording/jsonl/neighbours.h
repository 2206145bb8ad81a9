/* The "neighbour" and "waits" lines of --format json. The caller adds the time. */
#pragma once

#include <jansson.h>

#include "model/neighbours.h"

json_t *neighbour_to_json(const struct neighbour *neighbour, uint64_t all_wait_ns);
json_t *waits_to_json(const struct waits *waits);
