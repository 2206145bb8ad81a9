/* Sums snapshots into rows by the keys of --by: over one interval, or over many. */
#pragma once

#include "model/source.h"

struct rollup;

/* "process,cpu" to a set of enum row_key. */
int rollup_parse_keys(const char *list, unsigned *keys, struct failure *failure);
/* The name of the key 1 << `bit`, or NULL past the last key. */
const char *rollup_key_name(unsigned bit);
/* Fails unless the source's rows can be summed by `keys`: `stat --by cgroup` has no threads. */
int rollup_check_keys(const struct source *source, unsigned keys, struct failure *failure);

/* Rows of type ROW_OTHER are summed as "other". */
struct rollup *rollup_new(const struct layout *layout, unsigned keys);
/* So are threads whose name doesn't match `comm_pattern`: an extended regex, or NULL. Call once. */
int rollup_filter(struct rollup *rollup, const char *comm_pattern, struct failure *failure);
void rollup_free(struct rollup *rollup);
void rollup_add(struct rollup *rollup, const struct snapshot *snapshot);
/* The sums so far, with one row per key. Valid until the rollup next changes. */
const struct snapshot *rollup_result(struct rollup *rollup);
size_t rollup_row_count(const struct rollup *rollup);
void rollup_clear(struct rollup *rollup);
