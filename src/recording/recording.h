/* A recording, or the output of --format json, as a source. The file may still be growing: the
 * source reads only the intervals that were whole at opening. */
#pragma once

#include "base/expression/definitions.h"
#include "base/time_range.h"
#include "model/source.h"

#define RECORDING_DEFAULT_PATH "bpfpmu.jsonl"

/* Keeps the intervals that overlap `range`, which may be NULL, and fails if no interval does. A
 * `path` of "-" is standard input. The source has a warning if the file is cut short. The caller
 * ends with source->ops->close. */
int recording_open(struct source **source, const char *path, const struct time_range *range,
                   struct failure *failure);
/* Adds the metrics of -M to an open recording's layout, before anything is read. Accepts NULL. */
int recording_add_metrics(struct source *source, const struct definitions *metrics,
                          struct failure *failure);
