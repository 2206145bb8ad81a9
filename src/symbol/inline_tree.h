/* The calls that a compiler inlined in one unit of DWARF, by address. */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/range_map.h"

/* The strings live as long as the DWARF. */
struct inlined_call {
    const char *name; /* the linker's, where there is one */
    const char *file; /* that defines the function, or NULL */
    int line;
};

struct inline_tree;

/* Each range that is read takes one from `*budget`, as many entries may share a long list. */
struct inline_tree *inline_tree_new(Dwarf_Die *unit, size_t *budget);
void inline_tree_free(struct inline_tree *tree);
/* Gives up to `room` calls, the innermost first, and returns how many. */
size_t inline_tree_find(const struct inline_tree *tree, uint64_t address,
                        struct inlined_call *calls, size_t room);

/* Adds the code of a unit, function or call to `map`, and returns whether it has any. */
bool inline_tree_map_code(struct range_map *map, Dwarf_Die *entry, uint32_t value, size_t *budget);
