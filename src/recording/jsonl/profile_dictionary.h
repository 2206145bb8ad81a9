/* The half of the profile writer that numbers binaries, functions, locations, stacks and threads,
 * and writes each the first time that a segment uses it. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "model/profile.h"

#define PROFILE_LINE_ENTRIES 1024 /* keeps a line under PROFILE_LINE_MAX */

/* The segment's number for each thing of one profile, by the thing's index. */
struct profile_numbers {
    uint32_t *locations, *stacks, *threads;
};

/* Adds whatever is new in `profile` to the dictionary, and writes the additions. */
struct profile_numbers profile_dictionary_extend(struct profile *dictionary,
                                                 const struct profile *profile, FILE *out);
void profile_numbers_release(struct profile_numbers *numbers);

void profile_line_append(json_t *array, int64_t number);
