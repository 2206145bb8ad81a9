/* Runs the instructions of an .eh_frame entry, for the few registers that lead to a caller.
 *
 * libdw's dwarf_cfi_addrframe() would run them from the start for each row, and allocate for as
 * many registers and saved states as a file asks. This takes one pass and no memory. */
#pragma once

#include "collect/unwind/machine.h"
#include "collect/unwind/rows.h"
#include "symbol/eh_frame.h"

/* Adds the rows below the address `end`. From a fault in the entry on, they are RULE_DAMAGED. */
void dwarf_rules_add(struct rows *rows, const struct frame_entry *entry, uint64_t end,
                     const struct frame_machine *machine);
