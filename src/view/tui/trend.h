/* The last few intervals of each row: its IPC, or its %CPU where the machine has no IPC. */
#pragma once

#include "model/snapshot.h"

#define TREND_LENGTH 24

struct trend;

struct trend *trend_new(unsigned keys);
void trend_free(struct trend *trend);
/* `snapshot` is summed by the trend's keys. Intervals may come in any order, but an interval
 * replaces any other with the same number modulo TREND_LENGTH. */
void trend_add(struct trend *trend, const struct snapshot *snapshot, size_t interval);
bool trend_has(const struct trend *trend, size_t interval);
/* The `count` intervals that end with `last`, oldest first, from 0 to 1. NAN marks a gap. */
void trend_get(const struct trend *trend, const struct row *row, size_t last, double *levels,
               size_t count);
