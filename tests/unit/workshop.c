#include "workshop.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static char folder[] = "/tmp/bpfpmu-test-XXXXXX";

int workshop_enter(void **state)
{
    (void)state;
    /* binutils and LLVM would ask its servers. */
    unsetenv("DEBUGINFOD_URLS");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

int workshop_leave(void **state)
{
    (void)state;
    workshop_run("rm -rf %s", folder);
    return chdir("/");
}

void workshop_write(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

void workshop_run(const char *format, ...)
{
    char command[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(command, sizeof(command), format, args);
    va_end(args);
    if (system(command))
        fail_msg("failed: %s", command);
}

struct binary *workshop_open(const char *path)
{
    struct failure failure;
    struct binary *binary;

    if (binary_open(&binary, path, -1, &failure))
        fail_msg("%s", failure.message);
    return binary;
}

const struct symbol *workshop_next_symbol(struct binary *binary, const struct symbol *previous)
{
    size_t count;
    const struct segment *segments = binary_segments(binary, &count);

    for (const struct segment *segment = segments; segment < segments + count; segment++) {
        uint64_t address = MAX(segment->address, previous ? previous->address + 1 : 0);

        for (; address < segment->address + segment->size; address++) {
            const struct symbol *symbol = symtab_find(binary_symbols(binary), address);

            if (symbol && symbol->address == address)
                return symbol;
        }
    }
    return NULL;
}

const struct symbol *workshop_symbol(struct binary *binary, const char *name)
{
    for (const struct symbol *symbol = NULL; (symbol = workshop_next_symbol(binary, symbol));)
        if (!strcmp(symbol->name, name))
            return symbol;
    fail_msg("no symbol %s", name);
    return NULL;
}
