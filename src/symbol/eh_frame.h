/* The entries of .eh_frame, in which compilers describe each function's frame. It survives
 * stripping, because exceptions need it. libdw splits it into entries. */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/byte_reader.h"
#include "symbol/elf_file.h"

/* What several functions' entries share. */
struct frame_common {
    uint64_t code_factor, data_factor, return_register;
    struct byte_reader instructions;
    unsigned encoding; /* of addresses */
    bool has_extra, is_signal;
};

struct frame_entry {
    uint64_t start, size; /* of the code */
    uint64_t place;       /* of the entry in the section */
    struct frame_common common;
    struct byte_reader instructions;
};

struct eh_frame {
    const unsigned char *ident; /* of the ELF header */
    Elf_Data data;
    uint64_t address;
    struct frame_common last_common;
    uint64_t last_common_after; /* its place plus 1, or 0 */
};

/* An empty one if the file has none. Free `data.d_buf` afterwards. */
struct eh_frame eh_frame_read(const struct elf_file *file);
/* The first sound entry of a function from `*place` on, which it then moves past that entry. */
bool eh_frame_next(struct eh_frame *section, uint64_t *place, struct frame_entry *entry);
