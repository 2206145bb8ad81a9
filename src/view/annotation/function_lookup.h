/* Which code a request means: the file, and the symbols in it that bear the function's name. There
 * are several if it is overloaded, or the compiler split it. */
#pragma once

#include "model/profile.h"
#include "symbol/binary.h"
#include "view/annotation/annotation.h"

struct subject {
    const struct profile_binary *recorded;
    struct binary *binary;
    char *name;
    const struct symbol **symbols; /* by address */
    size_t symbol_count;
};

/* Release it on failure too. */
int subject_find(struct subject *subject, const struct profile *profile,
                 const struct annotation_request *request, struct failure *failure);
void subject_release(struct subject *subject);
/* The name of the function at any location of the profile, for the caller to free. */
char *subject_name_at(const struct subject *subject, const struct profile_location *location);
/* False if `location` lies outside the subject. */
bool subject_address_of(const struct subject *subject, const struct profile_location *location,
                        uint64_t *address);
