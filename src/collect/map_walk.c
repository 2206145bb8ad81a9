#include "collect/map_walk.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

#define BATCH 512

int map_walk(int map_fd, enum map_walk_mode mode, map_visitor visit, void *context)
{
    struct bpf_map_info map = {0};
    __u32 size = sizeof(map), position = 0;
    int error = bpf_obj_get_info_by_fd(map_fd, &map, &size);
    char *keys = memory_new(BATCH, map.key_size), *values = memory_new(BATCH, map.value_size);

    while (!error) {
        __u32 count = BATCH;

        error = (mode == MAP_EMPTY ? bpf_map_lookup_and_delete_batch : bpf_map_lookup_batch)(
            map_fd, &position, &position, keys, values, &count, NULL);
        for (size_t i = 0; (!error || error == -ENOENT) && i < count; i++)
            visit(keys + i * map.key_size, values + i * map.value_size, context);
    }
    free(keys);
    free(values);
    return error == -ENOENT ? 0 : error;
}
