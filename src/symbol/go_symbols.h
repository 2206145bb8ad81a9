/* The functions of a Go program, by the names in its runtime's own table. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/symtab.h"

/* Adds nothing if `file` has no table, or one of an unknown layout. */
void go_symbols_add(struct symtab *symtab, const struct elf_file *file);
