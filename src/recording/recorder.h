/* Writes a source's snapshots as a recording, within limits on age and size. */
#pragma once

#include "base/failure.h"
#include "base/warnings.h"
#include "model/snapshot.h"

#define RECORDER_MIN_BYTES (16 * 1024)

struct recorder_options {
    const char *path;
    unsigned keys;
    uint64_t keep_ns;          /* older intervals may be dropped; 0 keeps all */
    uint64_t max_bytes;        /* on the disk at any moment; 0 for no limit */
    struct warnings *warnings; /* the caller's, which the recorder adds to */
};

struct recorder_totals {
    uint64_t intervals, samples;
    uint64_t bytes;      /* in the file now */
    uint64_t dropped_ns; /* cut from the start to meet the limits */
    struct losses lost;
};

struct recorder;

/* Writes the header. An older recording keeps its place until the first interval is added. */
int recorder_open(struct recorder **recorder, const struct layout *layout,
                  const struct recorder_options *options, struct failure *failure);
void recorder_close(struct recorder *recorder);
bool recorder_would_replace(const struct recorder *recorder);
int recorder_add(struct recorder *recorder, const struct snapshot *snapshot,
                 struct failure *failure);
/* Writes the "end" line. */
int recorder_finish(struct recorder *recorder, struct recorder_totals *totals,
                    struct failure *failure);
