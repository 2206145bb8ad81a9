/* Machine code whose behaviour is known, for `doctor --verify`. Unlike the rest of arch/, only that
 * of the machine being built for is compiled. */
#pragma once

#include <stdint.h>

/* In each step of loops_add_in_chain(); 0 if this architecture's isn't known. */
extern const unsigned loops_chain_instructions;

/* Additions that each wait for the last, so a busy sibling thread hardly changes the cycles.
 * `steps` isn't 0, and fits a long. */
void loops_add_in_chain(uint64_t steps);
/* Hundreds of jumps, each to a new cache line. */
void loops_jump_through_lines(void);
