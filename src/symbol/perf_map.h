/* The names that a JIT compiler gives its code in /tmp/perf-PID.map: "START SIZE NAME" lines. */
#pragma once

#include <sys/types.h>

#include "symbol/symtab.h"

#define PERF_MAP_MAX_BYTES (64 << 20)

struct perf_map;

/* `root_fd` is the process's root (or -1 for ours), and `pid` its PID in its own namespace. Anyone
 * can write to /tmp, so this takes only a regular file that belongs to `owner` or to root, and
 * follows no link to it. -ENOENT if there is none. The file stays open, so it outlives the process.
 */
int perf_map_open(struct perf_map **map, int root_fd, int pid, uid_t owner);
void perf_map_close(struct perf_map *map);
/* Reads what has been written since the last call, which ends the life of earlier results. Lines
 * past PERF_MAP_MAX_BYTES are ignored. */
void perf_map_refresh(struct perf_map *map);
/* The newest line that covers `address`, or NULL. */
const struct symbol *perf_map_find(const struct perf_map *map, uint64_t address);
