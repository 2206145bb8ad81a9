/* The code mapped in one address space, now and in the recent past. Times are those of
 * duration_kernel_now(). */
#pragma once

#include "symbol/process/mapped_file.h"

struct mapping {
    uint64_t start, end, offset;
    uint64_t since, until;    /* `until` is 0 until the mapping is replaced */
    struct mapped_file *file; /* NULL for code made at run time */
    bool maybe_older;         /* `since` is only when it was first seen */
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
/* As mappings_add(), but what it covers may have gone as early as `until`. */
void mappings_replace(struct mappings *mappings, const struct mapping *mapping, uint64_t until);
/* Adds only the parts that cover nothing. */
void mappings_fill(struct mappings *mappings, const struct mapping *mapping);
/* Fills in what `parent` had at `time`; unless `with_anonymous`, only its files. */
void mappings_inherit(struct mappings *mappings, const struct mappings *parent, uint64_t time,
                      bool with_anonymous);
/* Whether `file` is mapped now anywhere in the range of `mapping`. NULL stands for any real file.
 */
bool mappings_have_file(const struct mappings *mappings, const struct mapping *mapping,
                        const struct mapped_file *file);
/* The mapping of `address` at `time`, or NULL if none is known. Valid until the next change. */
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address,
                                    uint64_t time);
void mappings_forget_before(struct mappings *mappings, uint64_t time);
