#include "symbol/frame_ranges.h"

#include <inttypes.h>
#include <libiberty/hashtab.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/profile.h"
#include "symbol/eh_frame.h"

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

static int by_start(const void *left, const void *right)
{
    const struct range *a = left, *b = right;

    return ORDER(a->start, b->start);
}

static void read_ranges(struct frame_ranges *ranges)
{
    struct eh_frame section = eh_frame_read(ranges->file);
    struct frame_entry entry;

    ranges->found = memory_id_table();
    for (uint64_t place = 0; eh_frame_next(&section, &place, &entry);)
        if (entry.start - ranges->base <= UINT32_MAX && entry.size <= UINT32_MAX)
            *memory_append(ranges->items, ranges->count, ranges->capacity) =
                (struct range){entry.start - ranges->base, entry.size};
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
