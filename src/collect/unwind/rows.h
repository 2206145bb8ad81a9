/* Packs rules, given in the order of their addresses, into a table of unwind_shared.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/sample/unwind_shared.h"

struct unwind_table {
    uint32_t *words;
    size_t bytes;           /* whole blocks */
    uint64_t base;          /* the linker's address of the first page */
    uint64_t check_address; /* as in struct unwind_mapping, but the linker's */
    uint32_t check;
};

struct rows;

/* For the `size` bytes of code from `base`. */
struct rows *rows_new(uint64_t base, uint32_t size);
/* The rule holds from `address` on. It replaces one given for the same address, and is ignored if
 * the address is lower than that, or outside the code. */
void rows_add(struct rows *rows, uint64_t address, const struct unwind_rule *rule);
/* Frees `rows`. The caller frees the table's words. */
struct unwind_table rows_finish(struct rows *rows);
