/* The tasks of -p or -t that were there before us. The programs follow those born later. */
#pragma once

#include "collect/count/programs.h"

struct wanted;

/* Fails if a PID or TID names no task. */
int wanted_new(struct wanted **wanted, const struct target *target, const char *procfs,
               struct failure *failure);
void wanted_free(struct wanted *wanted);
/* Leaves room for those that are forked while the programs load. */
size_t wanted_capacity(const struct wanted *wanted);
/* Call once the programs are attached. */
int wanted_publish(struct wanted *wanted, const struct programs *programs, struct failure *failure);
bool wanted_all_ended(struct wanted *wanted, const struct programs *programs);
