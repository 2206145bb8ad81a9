/* Numbers by ranges of addresses, which may nest. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is empty. */
struct range_map {
    struct mapped_range *ranges;
    size_t count, capacity;
};

void range_map_release(struct range_map *map);
/* `end` is the first address outside. */
void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t value);
/* Call between adding and finding. */
void range_map_sort(struct range_map *map);
/* The value of the innermost range that holds `address`. Of equal ranges, the highest value. */
bool range_map_find(const struct range_map *map, uint64_t address, uint32_t *value);
