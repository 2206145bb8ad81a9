/* MiniDebugInfo: the symbols that Fedora and its relatives keep in a stripped file, as a small ELF
 * file that is compressed with xz. */
#pragma once

#include "symbol/elf_file.h"

/* NULL if `file` has none, or it is damaged. */
struct elf_file *mini_debug_open(const struct elf_file *file);
