/* Makes the unwind table of an ELF file. Whatever the file holds, that takes time and memory in
 * proportion to its size, and damage gives rules that end a stack. */
#pragma once

#include "collect/unwind/machine.h"
#include "collect/unwind/rows.h"
#include "symbol/elf_file.h"

/* Without words if the file has no code of this machine. */
struct unwind_table unwind_table_make(const struct elf_file *file,
                                      const struct frame_machine *machine);
