/* The functions of an ELF file, from its symbol tables, its PLT, and what stripping leaves. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/frame_ranges.h"
#include "symbol/symtab.h"

/* `debug` is the separate debug file of `file`, or NULL. */
struct symtab *elf_symbols_read(const struct elf_file *file, const struct elf_file *debug,
                                struct frame_ranges *ranges);
