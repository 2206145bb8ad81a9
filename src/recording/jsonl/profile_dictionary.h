/* Numbers the items of a profile, and writes each the first time that a segment uses the item.
 * profile_lines.h defines segment and dictionary. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "model/profile.h"

#define PROFILE_LINE_ENTRIES 1024           /* keeps a line under PROFILE_LINE_MAX */
#define PROFILE_LINE_NAME_BYTES (16 * 1024) /* likewise; escapes may take six times as much */

/* The dictionary's number for each item of a profile, by the item's index. The caller frees each.
 */
struct profile_numbers {
    uint32_t *locations, *stacks, *threads;
};

/* Adds whatever is new in `profile` to the dictionary, and writes the additions. */
struct profile_numbers profile_dictionary_extend(struct profile *dictionary,
                                                 const struct profile *profile, FILE *out);

void profile_line_append(json_t *array, int64_t number);
