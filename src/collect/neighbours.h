/* Loads the BPF programs that find who holds the CPU while a target waits, and reads their sums. */
#pragma once

#include "collect/options.h"

struct counting;
struct neighbours_watch;

/* Watches process `pid`, or every target if 0. `counting` and `options` must outlive the watch. */
int neighbours_watch_open(struct neighbours_watch **watch, const struct counting *counting,
                          const struct live_options *options, int pid, struct failure *failure);
/* Sets snapshot->neighbours to what happened since the last call. */
int neighbours_watch_collect(struct neighbours_watch *watch, struct snapshot *snapshot,
                             struct failure *failure);
void neighbours_watch_close(struct neighbours_watch *watch);
