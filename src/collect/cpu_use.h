/* How busy each CPU is with any task, a target or not, by the kernel's own ticks. */
#pragma once

#include "model/snapshot.h"

struct cpu_use;

struct cpu_use *cpu_use_new(const char *procfs);
void cpu_use_free(struct cpu_use *use);
/* Fills in the snapshot's `cpu_use`, since the last call. */
void cpu_use_collect(struct cpu_use *use, struct snapshot *snapshot);
