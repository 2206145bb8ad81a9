#include "symbol/go_symbols.h"

#include <string.h>

#include "symbol/go_table.h"

/* Many records may share one long name, so a small table could otherwise fill memory. */
#define NAME_BYTES_PER_TABLE_BYTE 4

void go_symbols_add(struct symtab *symtab, const struct elf_file *file)
{
    struct go_table *table = go_table_read(file);
    size_t name_bytes = 0, most = NAME_BYTES_PER_TABLE_BYTE * go_table_size(table);
    struct go_function found;

    for (uint64_t i = 0; name_bytes <= most && go_table_function(table, i, &found); i++) {
        struct symbol symbol = {.address = found.address, .size = found.size, .name = found.name};

        if (!found.name || !found.size)
            continue;
        name_bytes += strnlen(found.name, SYMBOL_MAX_NAME);
        symtab_add(symtab, &symbol, 0, 0);
    }
    go_table_free(table);
}
