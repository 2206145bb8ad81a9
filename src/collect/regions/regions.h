/* Counts inside the regions of --function and --between. */
#pragma once

#include "collect/options.h"

struct counting;
struct regions;

/* Adds the regions of `options` to `layout`, and sets their probes. `cgroup` is the target's, or
 * NULL. `counting` and `layout` must outlive the result. */
int regions_open(struct regions **regions, const struct counting *counting,
                 const struct live_options *options, const char *cgroup, struct layout *layout,
                 struct failure *failure);
void regions_close(struct regions *regions);
/* Calls that end from now on belong to the next interval. */
void regions_end_interval(struct regions *regions);
/* Gives the snapshot, which has its tasks' rows, the calls of the interval that has ended. */
int regions_collect(struct regions *regions, struct snapshot *snapshot, struct failure *failure);
