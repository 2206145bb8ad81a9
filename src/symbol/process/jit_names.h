/* The names of the code that one process makes at run time. A runtime may write its perf map long
 * after the code has run, so addresses that got no name are kept, and tried again. */
#pragma once

#include "model/profile.h"
#include "symbol/process/procfs.h"

struct jit_names;

/* `surroundings` must outlive it. */
struct jit_names *jit_names_new(int pid, const struct surroundings *surroundings);
void jit_names_free(struct jit_names *names);
/* NULL if it has no name yet. The first call after jit_names_settle() rereads the map. */
const char *jit_names_find(struct jit_names *names, uint64_t address, uint64_t time);
/* Gives `profile` the names that have come for earlier samples, and the cause if some are still
 * missing. Call once all samples so far have been through jit_names_find(). */
void jit_names_settle(struct jit_names *names, struct profile *profile);
