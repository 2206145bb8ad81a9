/* An ELF file's symbols, Go table, MiniDebugInfo, .eh_frame, lines and inlined calls. Whatever is
 * found must hold the address that was asked for. */
#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "symbol/binary.h"

#define SEGMENTS 6
#define PROBES 96 /* in each segment */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void probe(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = binary_symbol_at(binary, address);
    struct inlined_call calls[BINARY_MAX_INLINED];
    const char *file;
    int line;

    assert(!symbol || (address - symbol->address < symbol->size && *symbol->name));
    for (size_t i = binary_inlined_at(binary, address, calls); i--;)
        assert(strlen(calls[i].name) && (!calls[i].file || strlen(calls[i].file) < SIZE_MAX));
    if (binary_source_line(binary, address, &file, &line))
        assert(line > 0 && strlen(file) < SIZE_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    struct failure failure;
    struct binary *binary;
    size_t count;

    assert(write(fd, data, size) == (ssize_t)size);
    if (binary_open_fd(&binary, fd, "/nowhere/input", -1, &failure))
        return 0;
    const struct segment *segments = binary_segments(binary, &count);

    for (size_t i = 0; i < MIN(count, SEGMENTS); i++)
        for (uint64_t step = 0; segments[i].executable && step < PROBES; step++)
            probe(binary, segments[i].address + step * (segments[i].size / PROBES + 1));
    binary_close(binary);
    return 0;
}
