/* Gathers the evidence of `doctor --verify`, on one CPU of each kind. */
#pragma once

#include "collect/live.h"
#include "doctor/verify/evidence.h"

/* Of `options` it uses only the paths and `log`. Release the evidence after a failure too. */
int verify_machine(struct evidence *evidence, const struct live_options *options,
                   struct failure *failure);
