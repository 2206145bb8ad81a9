/* Names that a profile gets after it was recorded, from debug files: those of code that was sampled
 * stripped, and those of inlined functions. A name that was recorded never changes. */
#pragma once

#include "model/profile.h"
#include "symbol/binary.h"

enum inlining {
    INLINING_NONE,
    INLINING_BY_BUILD_ID,
    /* Also of a file without a build ID, if its functions are still where they were sampled. */
    INLINING_ALL,
};

struct debug_names_request {
    struct debug_search *search; /* NULL: no file is sought */
    enum inlining inlining;
    /* One of the profile's binaries with its file, which stays the caller's; or NULL. */
    const struct profile_binary *given;
    struct binary *given_file;
};

/* A copy of `profile`. Each inlined call becomes a frame, at the address of the frame that holds
 * it. Branches and ranges stay with the functions that hold their code. */
struct profile *debug_names_apply(const struct profile *profile,
                                  const struct debug_names_request *request);
