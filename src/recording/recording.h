/* A recording, or the output of --format json, as a source. It may still be being written: the
 * intervals that were whole when it was opened are the ones read. */
#pragma once

#include "base/time_range.h"
#include "model/source.h"

#define RECORDING_DEFAULT_PATH "bpfpmu.jsonl"

/* Keeps the intervals that overlap `range`, which may be NULL, and fails if there is none. A `path`
 * of "-" is standard input. Snapshots hold threads, with their profile if it has samples.
 * Warns on stderr if the file is cut short. Close it with source->ops->close. */
int recording_open(struct source **source, const char *path, const struct time_range *range,
                   struct failure *failure);

/* The rest take only a source that recording_open made. Intervals are numbered from 0, within the
 * range. */
size_t recording_interval_count(const struct source *source);
/* The interval that `next` gives next; the count after the last. */
size_t recording_position(const struct source *source);
/* Forwards or backwards. Past the last interval, `next` returns 0. */
void recording_seek(struct source *source, size_t interval);
/* When an interval ended, in ns since 1970. */
uint64_t recording_interval_time(const struct source *source, size_t interval);
/* The keys that its rows were counted by: a default for one that holds no processes. */
unsigned recording_keys(const struct source *source);
/* Fails unless its rows can be summed by `keys`: those of `stat --by cgroup` have no threads. */
int recording_check_keys(const struct source *source, unsigned keys, struct failure *failure);
