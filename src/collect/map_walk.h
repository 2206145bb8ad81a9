/* Reads a whole BPF hash map, a batch at a time. */
#pragma once

enum map_walk_mode {
    MAP_KEEP,
    MAP_EMPTY, /* deletes what it reads */
};

/* `value` is a copy, which the visitor may change. */
typedef void (*map_visitor)(const void *key, void *value, void *context);

/* Returns 0 or a negative errno. */
int map_walk(int map_fd, enum map_walk_mode mode, map_visitor visit, void *context);
