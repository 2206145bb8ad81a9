/* The names that a JIT compiler gives its code in /tmp/perf-PID.map: "START SIZE NAME" lines. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "symbol/symtab.h"

#define PERF_MAP_MAX_BYTES (64 << 20)

struct perf_map;

struct perf_map_place {
    int root_fd; /* the process's root, or -1 for bpfpmu's; borrowed */
    int pid;     /* in its own namespace */
    uid_t owner;
    uint64_t started; /* the process, in ns since 1970; or 0 */
};

/* Empty until it is refreshed. */
struct perf_map *perf_map_new(struct perf_map_place place);
void perf_map_free(struct perf_map *map);
/* Reads what was written since the last call, or a file that has taken the map's place, and then
 * sets `*changed` and invalidates earlier results. The file stays open, so it may be deleted. Fails
 * with the error of open(2), or:
 *   -EINVAL, -EPERM  anyone can write to /tmp, so it must be a regular file of the owner or root,
 *                    and not a link
 *   -ESTALE          it was left by an earlier process with that PID
 *   -EFBIG           lines past PERF_MAP_MAX_BYTES were ignored */
int perf_map_refresh(struct perf_map *map, bool *changed);
/* The newest line that covers `address`, or NULL. */
const struct symbol *perf_map_find(const struct perf_map *map, uint64_t address);
