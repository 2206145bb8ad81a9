#include "symbol/mini_debug.h"

#include <lzma.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define MAX_UNPACKED_BYTES (256ULL << 20)
/* Symbol tables shrink to about a tenth, but the padding in a small file to almost nothing. */
#define MAX_RATIO 100
#define ALWAYS_ALLOWED_BYTES (8ULL << 20)
#define MAX_DECODER_BYTES (128ULL << 20) /* `xz -9` needs 65 MiB */

/* libdw can unpack xz too, but sets no limit, and a megabyte can stand for gigabytes. */
static bool unpack(const void *packed, size_t size, int fd)
{
    uint64_t limit = MIN(MAX_UNPACKED_BYTES, ALWAYS_ALLOWED_BYTES + MAX_RATIO * (uint64_t)size);
    lzma_stream stream = {.next_in = packed, .avail_in = size};
    lzma_ret result = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);
    uint8_t block[1 << 16];

    while (result == LZMA_OK && stream.total_out <= limit) {
        stream.next_out = block;
        stream.avail_out = sizeof(block);
        result = lzma_code(&stream, LZMA_FINISH);
        if (write(fd, block, stream.next_out - block) != stream.next_out - block)
            result = LZMA_BUF_ERROR;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

struct elf_file *mini_debug_open(const struct elf_file *file)
{
    GElf_Shdr header;

    if (!elf_file_section_named(file, ".gnu_debugdata", &header))
        return NULL;
    void *packed = elf_file_copy_section(file, &header);
    int fd = packed ? memfd_create("mini-debug", MFD_CLOEXEC) : -1;

    if (fd >= 0 && !unpack(packed, header.sh_size, fd)) {
        close(fd);
        fd = -1;
    }
    free(packed);
    return elf_file_open(fd, file->path, file->root_fd);
}
