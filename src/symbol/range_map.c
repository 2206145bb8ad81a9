#include "symbol/range_map.h"

#include <stdlib.h>

#include "base/memory.h"

/* A damaged file could nest millions, and make each search as slow as reading them all. */
#define MAX_NESTING 1024

struct mapped_range {
    uint64_t start, end;
    uint32_t value;
    uint32_t outer; /* one more than the index of the nearest earlier range that reaches it, or 0 */
};

void range_map_release(struct range_map *map)
{
    free(map->ranges);
    *map = (struct range_map){0};
}

void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t value)
{
    *memory_append(map->ranges, map->count, map->capacity) =
        (struct mapped_range){start, end, value, 0};
}

static int outermost_first(const void *left, const void *right)
{
    const struct mapped_range *a = left, *b = right;

    if (a->start != b->start)
        return ORDER(a->start, b->start);
    return a->end != b->end ? ORDER(b->end, a->end) : ORDER(a->value, b->value);
}

/* Of the first `count` ranges, which start at or before `address`. Numbered as `outer` is. */
static uint32_t holder(const struct range_map *map, uint32_t count, uint64_t address)
{
    for (int steps = 0; count && steps < MAX_NESTING; steps++) {
        if (address < map->ranges[count - 1].end)
            return count;
        count = map->ranges[count - 1].outer;
    }
    return 0;
}

void range_map_sort(struct range_map *map)
{
    if (map->count)
        qsort(map->ranges, map->count, sizeof(*map->ranges), outermost_first);
    for (size_t i = 0; i < map->count; i++)
        map->ranges[i].outer = holder(map, i, map->ranges[i].start);
}

bool range_map_find(const struct range_map *map, uint64_t address, uint32_t *value)
{
    size_t low = 0, high = map->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (map->ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t found = holder(map, low, address);

    if (found)
        *value = map->ranges[found - 1].value;
    return found;
}
