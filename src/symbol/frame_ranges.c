#include "symbol/frame_ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <libiberty/hashtab.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/profile.h"

#define FORM_MASK 0x0f
/* Real ones take about 30 bytes. Each function's entry makes libdw read its common entry again. */
#define MAX_COMMON_ENTRY_BYTES 256

/* Small, as a browser has a million. `start` counts from the base. */
struct range {
    uint32_t start, size;
};

struct nameless {
    struct symbol symbol; /* first, as its address is the ID */
    char name[sizeof(PROFILE_UNKNOWN_AT) + 17];
};

struct frame_ranges {
    const struct elf_file *file;
    uint64_t base;
    struct range *items;
    size_t count, capacity;
    htab_t found; /* NULL until the section is read */
};

struct section {
    const unsigned char *ident;
    Elf_Data data;
    uint64_t address;
};

/* 0 for the forms that no compiler uses here. */
static size_t width_of(const struct section *section, unsigned encoding)
{
    switch (encoding & FORM_MASK & ~DW_EH_PE_signed) {
    case DW_EH_PE_absptr:
        return section->ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    case DW_EH_PE_udata4:
        return 4;
    case DW_EH_PE_udata8:
        return 8;
    default:
        return 0;
    }
}

static uint64_t read_number(const struct section *section, const uint8_t *at, unsigned encoding)
{
    size_t width = width_of(section, encoding);
    uint64_t number = elf_file_number(section->ident, at, width);

    return width == 4 && encoding & DW_EH_PE_signed ? (uint64_t)(int32_t)number : number;
}

/* How the functions that refer to the common entry at `offset` write their addresses. */
static unsigned encoding_at(struct section *section, Dwarf_Off offset)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;

    if (offset >= section->data.d_size)
        return DW_EH_PE_omit;
    Elf_Data window = section->data;

    if (window.d_size - offset > MAX_COMMON_ENTRY_BYTES)
        window.d_size = offset + MAX_COMMON_ENTRY_BYTES;
    if (dwarf_next_cfi(section->ident, &window, true, offset, &next, &entry) ||
        !dwarf_cfi_cie_p(&entry))
        return DW_EH_PE_omit;
    const uint8_t *data = entry.cie.augmentation_data;
    size_t at = 0;

    if (*entry.cie.augmentation != 'z')
        return DW_EH_PE_absptr;
    for (const char *letter = entry.cie.augmentation + 1; *letter; letter++) {
        if (!strchr("RLP", *letter))
            continue;
        if (at >= entry.cie.augmentation_data_size)
            return DW_EH_PE_omit;
        if (*letter == 'R')
            return data[at];
        if (*letter == 'P' && !width_of(section, data[at]))
            return DW_EH_PE_omit;
        at += 1 + (*letter == 'P' ? width_of(section, data[at]) : 0);
    }
    return DW_EH_PE_absptr;
}

static void add_function(struct frame_ranges *ranges, struct section *section, const Dwarf_FDE *fde)
{
    unsigned encoding = encoding_at(section, fde->CIE_pointer), origin = encoding & ~FORM_MASK;
    size_t width = width_of(section, encoding);

    if (!width || (origin && origin != DW_EH_PE_pcrel) ||
        fde->end - fde->start < (ptrdiff_t)(2 * width))
        return;
    uint64_t start = read_number(section, fde->start, encoding);
    uint64_t size = read_number(section, fde->start + width, encoding);

    /* The linker leaves 0 in the entry of a function that it discards. */
    if (!start)
        return;
    if (origin)
        start += section->address + (fde->start - (const uint8_t *)section->data.d_buf);
    start -= ranges->base;
    if (!size || start > UINT32_MAX || size > UINT32_MAX)
        return;
    *memory_append(ranges->items, ranges->count, ranges->capacity) = (struct range){start, size};
}

static int by_start(const void *left, const void *right)
{
    const struct range *a = left, *b = right;

    return ORDER(a->start, b->start);
}

static void read_ranges(struct frame_ranges *ranges)
{
    struct section section = {.ident = ranges->file->header.e_ident};
    Dwarf_CFI_Entry entry;
    GElf_Shdr header;

    ranges->found = memory_id_table();
    if (!elf_file_section_named(ranges->file, ".eh_frame", &header) ||
        !(section.data.d_buf = elf_file_copy_section(ranges->file, &header)))
        return;
    section.data.d_size = header.sh_size;
    section.address = header.sh_addr;
    for (Dwarf_Off at = 0, next;
         !dwarf_next_cfi(section.ident, &section.data, true, at, &next, &entry) && next > at;
         at = next)
        if (!dwarf_cfi_cie_p(&entry))
            add_function(ranges, &section, &entry.fde);
    free(section.data.d_buf);
    if (ranges->count)
        qsort(ranges->items, ranges->count, sizeof(struct range), by_start);
}

struct frame_ranges *frame_ranges_new(const struct elf_file *file, uint64_t base)
{
    struct frame_ranges *ranges = memory_new(1, sizeof(*ranges));

    *ranges = (struct frame_ranges){.file = file, .base = base};
    return ranges;
}

void frame_ranges_free(struct frame_ranges *ranges)
{
    if (!ranges)
        return;
    if (ranges->found)
        htab_delete(ranges->found);
    free(ranges->items);
    free(ranges);
}

/* How many ranges start at or before `address`. */
static size_t count_up_to(struct frame_ranges *ranges, uint64_t address)
{
    if (!ranges->found)
        read_ranges(ranges);
    size_t low = 0, high = ranges->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (ranges->base + ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct symbol *frame_ranges_find(struct frame_ranges *ranges, uint64_t address)
{
    size_t count = count_up_to(ranges, address);

    if (!count)
        return NULL;
    const struct range *range = &ranges->items[count - 1];
    struct symbol key = {.address = ranges->base + range->start, .size = range->size};

    if (address - key.address >= key.size)
        return NULL;
    struct nameless **slot = (struct nameless **)htab_find_slot(ranges->found, &key, INSERT);

    if (!*slot) {
        *slot = memory_new(1, sizeof(**slot));
        snprintf((*slot)->name, sizeof((*slot)->name), PROFILE_UNKNOWN_AT "%" PRIx64 "]",
                 key.address);
        (*slot)->symbol = key;
        (*slot)->symbol.name = (*slot)->name;
    }
    return &(*slot)->symbol;
}

uint64_t frame_ranges_next_start(struct frame_ranges *ranges, uint64_t address)
{
    size_t count = count_up_to(ranges, address);

    return count < ranges->count ? ranges->base + ranges->items[count].start : UINT64_MAX;
}
