/* Rules for Go's functions, which have no entry in .eh_frame. Frame pointers alone would lose the
 * caller of every leaf, and on RISC-V Go keeps none. */
#pragma once

#include "collect/unwind/machine.h"
#include "collect/unwind/rows.h"
#include "symbol/go_table.h"

/* Whether signal handlers return to it. */
bool go_rules_is_trampoline(const struct go_function *function);
/* Adds the rows below the address `end`, and takes their number from `*steps`. Once that is 0, or
 * from a fault in the frame sizes on, they are RULE_DAMAGED. */
void go_rules_add(struct rows *rows, const struct go_function *function, uint64_t end,
                  const struct frame_machine *machine, size_t *steps);
