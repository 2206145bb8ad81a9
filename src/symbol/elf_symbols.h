/* The functions of an ELF file, from its symbol tables, its PLT, and what stripping leaves. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/frame_ranges.h"
#include "symbol/symtab.h"

/* Fills the empty `symtab`. `debug` is the separate debug file of `file`, or NULL. */
void elf_symbols_read(struct symtab *symtab, const struct elf_file *file,
                      const struct elf_file *debug, struct frame_ranges *ranges);

/* What a probe must know of the function at an address. */
struct symbol_details {
    bool is_function;     /* by its own word; assembly often gives a label no type */
    bool is_resolver;     /* it runs once, to choose the function that callers get */
    bool is_obsolete;     /* a version that only programs linked long ago get */
    unsigned local_entry; /* on POWER, the bytes that only calls from other files run */
};

struct symbol_details elf_symbols_details(const struct elf_file *file, uint64_t address);
/* Whether a function of Thumb code starts there. `file` may be NULL. */
bool elf_symbols_is_thumb(const struct elf_file *file, uint64_t address);
