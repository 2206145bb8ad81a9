/* The paths of the cgroups that the BPF programs have met, by id. */
#pragma once

#include <stdint.h>

#include "bpf/count/shared.h"
#include "model/snapshot.h"

struct cgroup_paths;

/* `known_map` is the BPF map of the cgroups already sent. The descriptor stays the caller's. */
struct cgroup_paths *cgroup_paths_new(int known_map);
void cgroup_paths_free(struct cgroup_paths *paths);
void cgroup_paths_add(struct cgroup_paths *paths, const struct cgroup_record *record);
/* NULL if the cgroup's record hasn't arrived. */
const char *cgroup_paths_find(struct cgroup_paths *paths, uint64_t id);
/* For a row, and never NULL. A path that is unknown or cut is one of the losses. */
const char *cgroup_paths_name(struct cgroup_paths *paths, uint64_t id, struct snapshot *snapshot);
/* Call once per interval: forgets the paths not asked for lately, so that memory stays flat. */
void cgroup_paths_prune(struct cgroup_paths *paths);
