/* The tasks of -p or -t that existed before the run. The BPF programs follow later forks. */
#pragma once

#include "collect/count/programs.h"

struct initial_targets;

/* Fails if a PID or TID names no task. */
int initial_targets_new(struct initial_targets **initial, const struct target *target,
                        const char *procfs, struct failure *failure);
void initial_targets_free(struct initial_targets *initial);
/* The size for the map of PIDs, with room for tasks that are forked while the programs load. */
size_t initial_targets_capacity(const struct initial_targets *initial);
/* Call once the programs are attached. */
int initial_targets_publish(struct initial_targets *initial, const struct programs *programs,
                            struct failure *failure);
bool initial_targets_all_ended(struct initial_targets *initial, const struct programs *programs);
