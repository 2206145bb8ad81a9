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
