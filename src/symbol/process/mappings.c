#include "symbol/process/mappings.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static void list_insert(struct mapping_list *list, size_t at, struct mapping mapping)
{
    list->items = memory_grow(list->items, list->count, &list->capacity, sizeof(mapping));
    memmove(&list->items[at + 1], &list->items[at], (list->count++ - at) * sizeof(mapping));
    list->items[at] = mapping;
    if (mapping.file)
        mapping.file->users++;
}

static void list_remove(struct mapping_list *list, size_t at, size_t count)
{
    if (!count)
        return;
    for (size_t i = at; i < at + count; i++)
        if (list->items[i].file)
            list->items[i].file->users--;
    list->count -= count;
    memmove(&list->items[at], &list->items[at + count], (list->count - at) * sizeof(*list->items));
}

static size_t first_ending_after(const struct mapping_list *list, uint64_t address)
{
    size_t low = 0, high = list->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (list->items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void mappings_release(struct mappings *mappings)
{
    list_remove(&mappings->current, 0, mappings->current.count);
    list_remove(&mappings->replaced, 0, mappings->replaced.count);
    free(mappings->current.items);
    free(mappings->replaced.items);
    *mappings = (struct mappings){0};
}

/* A JIT compiler makes the same pages executable again and again. */
static bool already_says(const struct mapping *old, const struct mapping *new)
{
    return old->start <= new->start &&new->end <= old->end && old->file == new->file &&
           (!old->file || old->start - old->offset == new->start - new->offset);
}

void mappings_add(struct mappings *mappings, const struct mapping *mapping)
{
    struct mapping_list *current = &mappings->current;
    size_t at = first_ending_after(current, mapping->start);

    if (mapping->start >= mapping->end ||
        (at < current->count && already_says(&current->items[at], mapping)))
        return;
    while (at < current->count && current->items[at].start < mapping->end) {
        struct mapping old = current->items[at], before = old, after = old;

        old.until = mapping->since;
        list_insert(&mappings->replaced, mappings->replaced.count, old);
        list_remove(current, at, 1);
        before.end = mapping->start;
        after.start = mapping->end;
        after.offset += after.start - old.start;
        if (before.start < before.end)
            list_insert(current, at++, before);
        if (after.start < after.end)
            list_insert(current, at, after);
    }
    list_insert(current, at, *mapping);
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address,
                                    uint64_t time)
{
    const struct mapping_list *current = &mappings->current, *replaced = &mappings->replaced;
    size_t at = first_ending_after(current, address);

    if (at == current->count || current->items[at].start > address)
        return NULL;
    for (size_t i = 0; time < current->items[at].since && i < replaced->count; i++) {
        const struct mapping *old = &replaced->items[i];

        if (old->start <= address && address < old->end && time < old->until)
            return old;
    }
    return &current->items[at];
}

void mappings_forget_before(struct mappings *mappings, uint64_t time)
{
    size_t count = 0;

    while (count < mappings->replaced.count && mappings->replaced.items[count].until < time)
        count++;
    list_remove(&mappings->replaced, 0, count);
}
