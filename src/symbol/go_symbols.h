/* The functions of a Go program, from the table that its runtime prints tracebacks with. Stripping
 * leaves that table in place. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/symtab.h"

/* Adds nothing if `file` has no table, or one of an unknown layout. */
void go_symbols_add(struct symtab *symtab, const struct elf_file *file);
