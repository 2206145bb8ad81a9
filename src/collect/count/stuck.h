/* Notices a topdown counter that stops during a run, as when a host takes it from its guest. A
 * short row can't show that by itself, and would give the missing slots to another part. */
#pragma once

#include "base/cpuset.h"
#include "collect/count/programs.h"
#include "model/snapshot.h"

struct stuck_watch;

struct stuck_watch *stuck_watch_new(const struct programs *programs);
void stuck_watch_free(struct stuck_watch *watch);
/* Call it when an interval has ended. A counter that stands still on any of `cpus` becomes one that
 * didn't run, in every row, as rows don't say on which CPUs they were. */
void stuck_watch_apply(struct stuck_watch *watch, const struct cpuset *cpus,
                       struct snapshot *snapshot);
