/* Runs the kernel's unwinding code on a copy of a stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/sample/unwind_shared.h"

/* Gives the mapping of a frame's code, and the words of its table or NULL. False if there is none.
 */
typedef bool (*code_finder)(void *context, uint64_t address, bool must_exist,
                            struct unwind_mapping *mapping, const uint32_t **table);

/* Fills in `sample`, which has room for SAMPLE_FRAMES, with the copy's and the rest of its frames.
 */
void copy_walk(const struct stack_copy *copy, const struct unwind_machine *machine,
               code_finder find, void *context, struct sample_value *sample);
