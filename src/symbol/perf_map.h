/* The names that a JIT compiler gives its code in /tmp/perf-PID.map: "START SIZE NAME" lines. */
#pragma once

#include <sys/types.h>

#include "symbol/symtab.h"

#define PERF_MAP_MAX_BYTES (64 << 20)

struct perf_map;

/* `root_fd` is the process's root (or -1 for bpfpmu's), and `pid` is its PID in its own namespace.
 * Anyone can write to /tmp, so the map must be a regular file of `owner` or root, and not a link.
 * Returns -ENOENT if there is no map. The file stays open, and so outlives the process. */
int perf_map_open(struct perf_map **map, int root_fd, int pid, uid_t owner);
void perf_map_close(struct perf_map *map);
/* Reads what was written since the last call, and invalidates earlier results. Lines past
 * PERF_MAP_MAX_BYTES are ignored. */
void perf_map_refresh(struct perf_map *map);
/* The newest line that covers `address`, or NULL. */
const struct symbol *perf_map_find(const struct perf_map *map, uint64_t address);
