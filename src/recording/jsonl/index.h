/* Where a recording's whole intervals lie, found in one quick pass. */
#pragma once

#include "model/layout.h"
#include "recording/jsonl/late_names.h"
#include "recording/jsonl/line_file.h"

#include <stdint.h>

struct interval_entry {
    struct line_place place;
    /* The definitions of its segment that come before it, as numbers in the index's list. */
    size_t segment_start, definitions_end;
    uint64_t start, end;
};

struct recording_index {
    struct layout *layout;
    unsigned keys;
    struct interval_entry *intervals;
    size_t count, capacity;
    struct line_place *definitions; /* the lines that give samples their threads and names */
    size_t definition_count, definition_capacity;
    struct late_names *late_names; /* or NULL */
    bool ended;                    /* the file's last line is an "end" */
};

/* Fills a zeroed index, to be released even after a failure. A file with no interval fails. */
int recording_index_build(struct recording_index *index, struct line_file *file,
                          struct failure *failure);
void recording_index_release(struct recording_index *index);
