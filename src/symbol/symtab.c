#include "symbol/symtab.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"

struct symtab_entry {
    struct symbol symbol;
    uint64_t limit;
    int rank;
    int outer; /* the nearest earlier entry that reaches this one, or -1 */
};

struct symtab {
    struct symtab_entry *entries;
    size_t count, capacity;
    struct arena strings;
    const char *last_origin; /* symbols of one origin come together, and share the string */
    bool keeps_aliases;
};

struct symtab *symtab_new(void)
{
    return memory_new(1, sizeof(struct symtab));
}

void symtab_keep_aliases(struct symtab *symtab)
{
    symtab->keeps_aliases = true;
}

void symtab_free(struct symtab *symtab)
{
    if (!symtab)
        return;
    arena_release(&symtab->strings);
    free(symtab->entries);
    free(symtab);
}

static const char *keep(struct symtab *symtab, const char *text)
{
    if (!text)
        return NULL;
    size_t length = strnlen(text, SYMBOL_MAX_NAME);

    return memcpy(arena_take(&symtab->strings, length + 1), text, length);
}

void symtab_add(struct symtab *symtab, const struct symbol *symbol, uint64_t limit, int rank)
{
    if (!text_equal(symbol->origin, symtab->last_origin))
        symtab->last_origin = keep(symtab, symbol->origin);
    *memory_append(symtab->entries, symtab->count, symtab->capacity) = (struct symtab_entry){
        .symbol = {symbol->address, symbol->size, keep(symtab, symbol->name), symtab->last_origin},
        .limit = limit,
        .rank = rank,
        .outer = -1,
    };
}

/* By address, and then the best first. */
static int compare_entries(const void *left, const void *right)
{
    const struct symtab_entry *a = left, *b = right;

    if (a->symbol.address != b->symbol.address)
        return a->symbol.address < b->symbol.address ? -1 : 1;
    if (!a->symbol.size != !b->symbol.size)
        return a->symbol.size ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return strcmp(a->symbol.name, b->symbol.name);
}

/* Walks outwards from the entry `index`, which starts at or before `address`. */
static int covering(const struct symtab *symtab, int index, uint64_t address)
{
    while (index >= 0) {
        const struct symtab_entry *entry = &symtab->entries[index];

        if (address - entry->symbol.address < entry->symbol.size)
            break;
        index = entry->outer;
    }
    return index;
}

static void drop_aliases_and_inner_labels(struct symtab *symtab)
{
    int kept = 0;

    for (size_t i = 0; i < symtab->count; i++) {
        struct symtab_entry entry = symtab->entries[i];

        if (kept && symtab->entries[kept - 1].symbol.address == entry.symbol.address)
            continue;
        entry.outer = covering(symtab, kept - 1, entry.symbol.address);
        if (entry.symbol.size || entry.outer < 0)
            symtab->entries[kept++] = entry;
    }
    symtab->count = kept;
}

void symtab_sort(struct symtab *symtab)
{
    if (!symtab->count)
        return;
    qsort(symtab->entries, symtab->count, sizeof(struct symtab_entry), compare_entries);
    if (!symtab->keeps_aliases)
        drop_aliases_and_inner_labels(symtab);
    for (size_t i = 0; i < symtab->count; i++) {
        struct symtab_entry *entry = &symtab->entries[i];
        uint64_t end = entry->limit;

        if (i + 1 < symtab->count && entry[1].symbol.address < end)
            end = entry[1].symbol.address;
        if (!entry->symbol.size && end > entry->symbol.address)
            entry->symbol.size = end - entry->symbol.address;
    }
}

const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address)
{
    size_t low = 0, high = symtab ? symtab->count : 0;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (symtab->entries[middle].symbol.address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    int index = covering(symtab, (int)low - 1, address);
    return index < 0 ? NULL : &symtab->entries[index].symbol;
}

void symtab_visit(const struct symtab *symtab,
                  void (*visit)(const struct symbol *symbol, void *context), void *context)
{
    for (size_t i = 0; i < symtab->count; i++)
        visit(&symtab->entries[i].symbol, context);
}
