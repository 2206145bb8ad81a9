/* Finds the file that a profile was taken from, and refuses any other build of that file. */
#pragma once

#include "model/profile.h"
#include "symbol/binary.h"

/* Opens the file at its recorded path or, if `pid` isn't 0, as that process sees the path. */
int recorded_binary_open(struct binary **binary, const struct profile_binary *recorded, int pid,
                         struct failure *failure);
/* Opens `path`, and finds which of the profile's binaries that file is. */
int recorded_binary_identify(struct binary **binary, const struct profile_binary **recorded,
                             const struct profile *profile, const char *path,
                             struct failure *failure);
/* Whether `symbol`, which may be NULL, is the recorded function. Where there is no build ID, a
 * moved function is the only sign of a rebuild. */
bool recorded_binary_has_function(const struct symbol *symbol,
                                  const struct profile_function *function);
