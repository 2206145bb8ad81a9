/* Functions by address, in one sorted array. Names are raw, untrusted bytes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SYMBOL_MAX_NAME 4096 /* bytes; the rest of a longer name is cut */

struct symbol {
    uint64_t address, size;
    const char *name;   /* as the linker knows it: see demangle.h */
    const char *origin; /* a kernel symbol's module, a static function's source file, or NULL */
};

struct symtab;

struct symtab *symtab_new(void);
/* Has symtab_sort keep every name of an address, for symtab_visit. Call before adding. */
void symtab_keep_aliases(struct symtab *symtab);
void symtab_free(struct symtab *symtab);
/* Copies the strings. A size of 0 reaches to the next symbol, but not past `limit`. Of several
 * symbols at one address, the highest `rank` stays. */
void symtab_add(struct symtab *symtab, const struct symbol *symbol, uint64_t limit, int rank);
/* Call between adding and finding. Drops a symbol that has no size and lies inside another. */
void symtab_sort(struct symtab *symtab);

/* The innermost symbol that covers `address`, or NULL. The symbol lives as long as the table. A
 * NULL table counts as empty. */
const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address);
void symtab_visit(const struct symtab *symtab,
                  void (*visit)(const struct symbol *symbol, void *context), void *context);
