/* Where a recording's whole intervals lie, found in one quick pass. */
#pragma once

#include "model/layout.h"
#include "recording/jsonl/line_file.h"

#include <stdint.h>

struct interval_entry {
    struct line_place place;
    size_t segment; /* the first interval after its header */
    uint64_t start, end;
};

struct recording_index {
    struct layout *layout;
    unsigned keys;
    struct interval_entry *intervals;
    size_t count, capacity;
    bool ended; /* its last line is an "end" */
};

/* Fills a zeroed index, which the caller releases even after a failure. Finding no interval is one.
 */
int recording_index_build(struct recording_index *index, struct line_file *file,
                          struct failure *failure);
void recording_index_release(struct recording_index *index);
