#include "symbol/kernel.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* kallsyms gives no sizes. This keeps the last function of a module from claiming what follows. */
#define MAX_FUNCTION_BYTES (128 << 10)

static bool is_padding_or_mapping_mark(const char *name)
{
    return *name == '$' || !strncmp(name, ".L", 2) || !strncmp(name, "__pfx_", 6);
}

/* "ffffffffc0201000 t nft_do_chain\t[nf_tables]" */
static void add_line(struct symtab *symtab, char *line)
{
    struct symbol symbol = {.address = strtoull(line, &line, 16)};
    const char *type = strtok_r(line, " ", &line);

    symbol.name = strtok_r(NULL, " \t\n", &line);
    symbol.origin = strtok_r(NULL, " \t\n[]", &line);
    if (!symbol.address || !symbol.name || !strchr("tTwW", *type) ||
        is_padding_or_mapping_mark(symbol.name))
        return;
    uint64_t limit = symbol.address + MAX_FUNCTION_BYTES;
    symtab_add(symtab, &symbol, limit < symbol.address ? UINT64_MAX : limit,
               (*type == 'T') - 2 * (int)strspn(symbol.name, "_"));
}

struct symtab *kernel_symbols_read(const char *procfs)
{
    char *path = memory_printf("%s/kallsyms", procfs), *line = NULL;
    FILE *file = fopen(path, "re");
    size_t capacity = 0;

    free(path);
    if (!file)
        return NULL;
    struct symtab *symtab = symtab_new();

    while (getline(&line, &capacity, file) > 0)
        add_line(symtab, line);
    free(line);
    fclose(file);
    symtab_sort(symtab);
    return symtab;
}
