/* Notices a counter of IPC or topdown that stops during a run, as when a host takes the counter
 * from its guest. A short row can't reveal the stop, and would give the missing slots to another
 * part. */
#pragma once

#include "base/cpuset.h"
#include "collect/count/programs.h"
#include "model/snapshot.h"

struct stuck_watch;

struct stuck_watch *stuck_watch_new(const struct programs *programs);
void stuck_watch_free(struct stuck_watch *watch);
/* Call when an interval has ended. A counter that stood still on any of `cpus` is marked as not
 * running in every row, because rows don't say on which CPUs they ran. */
void stuck_watch_apply(struct stuck_watch *watch, const struct cpuset *cpus,
                       struct snapshot *snapshot);
