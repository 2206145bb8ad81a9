/* From an address to its source line and the calls inlined there, through DWARF. */
#pragma once

#include <stdint.h>

#include "symbol/debug_search.h"
#include "symbol/elf_file.h"
#include "symbol/inline_tree.h"

struct line_table;

/* NULL if `file`, which must outlive the table, has no usable debug information. `search`, which
 * may be NULL, finds what dwz(1) moved out of it. */
struct line_table *line_table_open(const struct elf_file *file, struct debug_search *search);
void line_table_close(struct line_table *table);
/* `path` is valid until the next call. */
bool line_table_find(struct line_table *table, uint64_t address, const char **path, int *line);
/* As inline_tree_find. */
size_t line_table_inlined(struct line_table *table, uint64_t address, struct inlined_call *calls,
                          size_t room);
/* Whether a function of that bare name was inlined anywhere: in the unit that holds `address`, or
 * with 0 in any unit. */
bool line_table_has_inlined(struct line_table *table, const char *name, uint64_t address);
