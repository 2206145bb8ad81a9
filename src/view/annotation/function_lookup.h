/* Which code a request means: the file, and the symbols in it that bear the function's name. There
 * are several only in an older recording, which didn't keep namesakes apart. */
#pragma once

#include "model/profile.h"
#include "symbol/binary.h"
#include "view/annotation/annotation.h"

struct function_lookup {
    struct profile *profile; /* a copy, with the names that debug files and --binary add */
    const struct profile_function *function;
    const struct profile_binary *recorded;
    struct binary *binary;
    char *name;
    const struct symbol **symbols; /* by address */
    size_t symbol_count;
};

/* Release it on failure too. */
int function_lookup_find(struct function_lookup *lookup, const struct profile *profile,
                         const struct annotation_request *request, struct failure *failure);
void function_lookup_release(struct function_lookup *lookup);
/* False if `location` lies outside the function. */
bool function_lookup_address_of(const struct function_lookup *lookup,
                                const struct profile_location *location, uint64_t *address);
