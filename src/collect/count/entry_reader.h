/* Gathers the entries of the tasks that ran in an epoch: from the ring, or by looking them up. */
#pragma once

#include "collect/cgroup/paths.h"
#include "collect/count/programs.h"

struct harvest;

struct entry_list {
    struct task_entry **entries;
    size_t count, capacity;
};

/* The arguments must outlive the result. */
int harvest_open(struct harvest **harvest, const struct programs *programs,
                 struct cgroup_paths *paths, struct failure *failure);
void harvest_close(struct harvest *harvest);
/* Takes what is in the ring, without waiting. */
void harvest_drain(struct harvest *harvest);
/* Call once every CPU has left `epoch`. The caller frees each entry and the array. */
int harvest_collect(struct harvest *harvest, uint32_t epoch, struct entry_list *ran,
                    struct failure *failure);
