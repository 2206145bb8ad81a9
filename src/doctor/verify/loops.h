/* The loops of `doctor --verify`. */
#pragma once

#include "doctor/verify/evidence.h"

/* `steps` isn't 0. The memory loop needs verify_loops_size() first. */
void verify_loops_run(enum known_loop loop, uint64_t steps);
/* The steps that take about `ns` on the caller's CPU. */
uint64_t verify_loops_size(enum known_loop loop, uint64_t ns);
/* Frees the memory loop's list. */
void verify_loops_release(void);
