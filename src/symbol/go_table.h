/* The table that Go's runtime prints tracebacks with, .gopclntab: each function's place, name and
 * frame sizes. Stripping leaves it in place. */
#pragma once

#include "symbol/byte_reader.h"
#include "symbol/elf_file.h"

struct go_function {
    uint64_t address, size;
    const char *name; /* NULL if it is damaged */
    /* The rest is known from Go 1.18. */
    bool described;
    bool is_first;       /* of a goroutine, a thread or a signal handler */
    bool switches_stack; /* so its frame sizes may not lead to its caller */
    /* Pairs of varints: a zigzag change of the size, which starts at -1, and for how many steps of
     * `code_step` bytes the size then holds. A change of 0 ends them. */
    struct byte_reader frame_sizes;
    unsigned code_step;
};

struct go_table;

/* NULL if `file` has no table, or one of an unknown layout. */
struct go_table *go_table_read(const struct elf_file *file);
void go_table_free(struct go_table *table);
/* In bytes; 0 for NULL. Many functions may share one name or one list of sizes, so readers bound
 * their work by this. */
size_t go_table_size(const struct go_table *table);
/* Functions are in the order of their addresses. False past the last, at damage, and for NULL.
 * `function` points into the table. */
bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *function);
