/* The code mapped in one address space, now and in the recent past. Times are CLOCK_MONOTONIC. */
#pragma once

#include "symbol/process/mapped_file.h"

struct mapping {
    uint64_t start, end, offset;
    uint64_t since, until;    /* `until` is 0 until the mapping is replaced */
    struct mapped_file *file; /* NULL for code made at run time */
};

struct mapping_list {
    struct mapping *items;
    size_t count, capacity;
};

/* Starts zeroed. The kernel reports no munmap, so a mapping stays until another covers it. */
struct mappings {
    struct mapping_list current; /* sorted, and none overlap */
    struct mapping_list replaced;
};

void mappings_release(struct mappings *mappings);
void mappings_add(struct mappings *mappings, const struct mapping *mapping);
/* The mapping of `address` at `time`, or else its mapping now. Valid until the next change. */
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address,
                                    uint64_t time);
void mappings_forget_before(struct mappings *mappings, uint64_t time);
