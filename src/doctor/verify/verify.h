/* Gathers the evidence of `doctor --verify`, on one CPU of each kind. */
#pragma once

#include "collect/live.h"
#include "doctor/verify/evidence.h"

/* Of `options` it uses only the paths and `log`. The evidence's pool is the caller's. */
int verify_machine(struct evidence *evidence, const struct live_options *options,
                   struct failure *failure);
