#include "symbol/process/moved_text.h"

#include <unistd.h>

static uint64_t page_start(uint64_t address)
{
    return address - address % getpagesize();
}

static uint64_t page_end(uint64_t address)
{
    return page_start(address + getpagesize() - 1);
}

static bool same_file(const struct listed_mapping *a, const struct listed_mapping *b)
{
    return a->id.inode == b->id.inode && a->id.device == b->id.device;
}

bool moved_text_is_possible(const struct mapped_file_id *id)
{
    return !id->inode || mapped_file_is_deleted(id);
}

static bool maps_code_of(const struct mapping_listing *listing, const struct listed_mapping *file)
{
    for (size_t i = 0; i < listing->count; i++)
        if (listing->items[i].executable && same_file(&listing->items[i], file))
            return true;
    return false;
}

/* Some of the segment is still mapped, and `moved` would carry on from there within it. */
static bool continues(struct mapping *moved, const struct mapping *rest, const struct segment *text)
{
    uint64_t first = page_start(text->offset), end = page_end(text->offset + text->size);

    moved->offset = rest->offset + moved->start - rest->start;
    return first <= moved->offset && moved->offset < end && first <= rest->offset &&
           rest->offset < end && moved->end - moved->start <= end - moved->offset;
}

/* All of the segment has moved, and `next` maps the one after it. */
static bool replaces(struct mapping *moved, const struct mapping *next, const struct segment *text)
{
    uint64_t bias = next->start - page_start(text[1].address);

    moved->offset = page_start(text->offset);
    return next->offset == page_start(text[1].offset) &&
           moved->start == bias + page_start(text->address) &&
           moved->end >= bias + text->address + text->size;
}

static bool belongs_to(struct mapping *moved, const struct listed_mapping *neighbour,
                       struct mapped_files *files, struct mapped_file_route route)
{
    size_t count = 0;

    route.start = neighbour->mapping.start;
    route.end = neighbour->mapping.end;
    route.mapped_at = neighbour->mapping.since;
    moved->file = mapped_files_get(files, &neighbour->id);
    struct binary *binary = moved->file ? mapped_file_binary(moved->file, &route) : NULL;
    const struct segment *segments = binary ? binary_segments(binary, &count) : NULL;

    for (size_t i = 0; i < count; i++) {
        if (!segments[i].executable)
            continue;
        if (neighbour->executable
                ? continues(moved, &neighbour->mapping, &segments[i])
                : i + 1 < count && replaces(moved, &neighbour->mapping, &segments[i]))
            return true;
    }
    return false;
}

bool moved_text_find(struct mapping *moved, const struct mapping_listing *listing, size_t index,
                     struct mapped_files *files, struct mapped_file_route route)
{
    const struct listed_mapping *self = &listing->items[index];
    const struct listed_mapping *before = index ? self - 1 : NULL;
    const struct listed_mapping *after = index + 1 < listing->count ? self + 1 : NULL;

    *moved = self->mapping;
    if (!moved_text_is_possible(&self->id))
        return false;
    if (before && before->executable && before->mapping.end == moved->start &&
        !same_file(before, self) && belongs_to(moved, before, files, route))
        return true;
    if (!after || !after->id.inode || same_file(after, self))
        return false;
    if (after->executable ? after->mapping.start != moved->end : maps_code_of(listing, after))
        return false;
    return belongs_to(moved, after, files, route);
}
