/* Where a recording's whole intervals lie, found in one quick pass. */
#pragma once

#include "model/layout.h"
#include "recording/jsonl/late_names.h"
#include "recording/jsonl/line_file.h"

#include <stdint.h>

struct interval_entry {
    struct line_place place;
    size_t segment; /* the number of the first interval after the latest header line */
    uint64_t start, end;
};

struct recording_index {
    struct layout *layout;
    unsigned keys;
    struct interval_entry *intervals;
    size_t count, capacity;
    struct late_names *late_names; /* or NULL */
    bool ended;                    /* the file's last line is an "end" */
};

/* Fills a zeroed index, to be released even after a failure. A file with no interval fails. */
int recording_index_build(struct recording_index *index, struct line_file *file,
                          struct failure *failure);
void recording_index_release(struct recording_index *index);
