/* Finds the very file that a profile was taken from, and refuses any other build of it. */
#pragma once

#include "model/profile.h"
#include "symbol/binary.h"

/* At its recorded path or, if `pid` isn't 0, as that process sees it. */
int recorded_binary_open(struct binary **binary, const struct profile_binary *recorded, int pid,
                         struct failure *failure);
/* The other way round: opens `path`, and finds which of the profile's binaries it is. */
int recorded_binary_identify(struct binary **binary, const struct profile_binary **recorded,
                             const struct profile *profile, const char *path,
                             struct failure *failure);
