#include "symbol/process/mappings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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

/* A JIT compiler makes the same pages executable again and again. A file may have been written over
 * between two mappings of it, which shows only once it is open. */
static bool already_says(const struct mapping *old, const struct mapping *added)
{
    const struct mapped_file *file = old->file;

    if (old->start > added->start || added->end > old->end || file != added->file)
        return false;
    return !file || (old->start - old->offset == added->start - added->offset && file->fd >= 0 &&
                     file->written_at <= old->since);
}

void mappings_replace(struct mappings *mappings, const struct mapping *mapping, uint64_t until)
{
    struct mapping_list *current = &mappings->current;
    size_t at = first_ending_after(current, mapping->start);

    if (mapping->start >= mapping->end ||
        (at < current->count && already_says(&current->items[at], mapping)))
        return;
    while (at < current->count && current->items[at].start < mapping->end) {
        struct mapping old = current->items[at], before = old, after = old;

        old.until = until;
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

void mappings_add(struct mappings *mappings, const struct mapping *mapping)
{
    mappings_replace(mappings, mapping, mapping->since);
}

void mappings_fill(struct mappings *mappings, const struct mapping *mapping)
{
    struct mapping_list *current = &mappings->current;
    struct mapping part = *mapping;

    for (size_t at = first_ending_after(current, part.start); part.start < mapping->end; at++) {
        part.end = at < current->count ? MIN(current->items[at].start, mapping->end) : mapping->end;
        part.offset = mapping->offset + part.start - mapping->start;
        if (part.start < part.end)
            list_insert(current, at, part);
        part.start = current->items[at].end;
    }
}

static bool was_there(const struct mapping *mapping, uint64_t time)
{
    return (mapping->since <= time || mapping->maybe_older) &&
           (!mapping->until || time < mapping->until);
}

static void inherit_list(struct mappings *mappings, const struct mapping_list *list, uint64_t time,
                         bool with_anonymous)
{
    for (size_t i = 0; i < list->count; i++) {
        struct mapping mapping = list->items[i];

        if ((!mapping.file && !with_anonymous) || !was_there(&mapping, time))
            continue;
        mapping.until = 0;
        mappings_fill(mappings, &mapping);
    }
}

void mappings_inherit(struct mappings *mappings, const struct mappings *parent, uint64_t time,
                      bool with_anonymous)
{
    inherit_list(mappings, &parent->replaced, time, with_anonymous);
    inherit_list(mappings, &parent->current, time, with_anonymous);
}

bool mappings_have_file(const struct mappings *mappings, const struct mapping *mapping,
                        const struct mapped_file *file)
{
    const struct mapping_list *current = &mappings->current;

    for (size_t at = first_ending_after(current, mapping->start);
         at < current->count && current->items[at].start < mapping->end; at++) {
        const struct mapped_file *there = current->items[at].file;

        if (there && (file ? there == file : !mapped_file_is_memory(there)))
            return true;
    }
    return false;
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address,
                                    uint64_t time)
{
    const struct mapping_list *current = &mappings->current, *replaced = &mappings->replaced;
    size_t at = first_ending_after(current, address);

    if (at == current->count || current->items[at].start > address)
        return NULL;
    const struct mapping *now = &current->items[at];

    for (size_t i = 0; time < now->since && i < replaced->count; i++) {
        const struct mapping *old = &replaced->items[i];

        if (old->start <= address && address < old->end && was_there(old, time))
            return old;
    }
    /* A file that came later would lend its names to what was there before. */
    return !now->file || was_there(now, time) ? now : NULL;
}

void mappings_forget_before(struct mappings *mappings, uint64_t time)
{
    size_t count = 0;

    while (count < mappings->replaced.count && mappings->replaced.items[count].until < time)
        count++;
    list_remove(&mappings->replaced, 0, count);
}
