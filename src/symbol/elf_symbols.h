/* The functions of an ELF file, from its symbol tables and its PLT. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/symtab.h"

/* `debug` is the separate debug file of `file`, or NULL. */
struct symtab *elf_symbols_read(const struct elf_file *file, const struct elf_file *debug);
