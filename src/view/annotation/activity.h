/* What a profile knows about each instruction of a function. */
#pragma once

#include "symbol/disassembly.h"
#include "view/annotation/function_lookup.h"

struct destination {
    struct destination *next;
    const struct profile_location *location;
    uint64_t count;
};

struct activity {
    struct profile_weight weight;
    struct profile_outcomes taken;
    /* The ranges that include it, and of those the ones that end at it. The oldest record of each
     * sample has no range, so a rate made from `taken` would be too high. */
    uint64_t runs, exits;
    struct destination *destinations;
};

/* One for each instruction. */
struct activity *activities_new(const struct disassembly *code,
                                const struct function_lookup *lookup);
void activities_free(struct activity *activities, size_t count);
/* Its variable, rates and destinations in words, untrusted, for the caller to free. May be empty.
 */
char *activity_describe(const struct activity *activity, const struct instruction *instruction);
