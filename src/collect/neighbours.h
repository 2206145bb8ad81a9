/* Loads the BPF programs that find who holds the CPU while a target waits, and reads their sums. */
#pragma once

#include "collect/options.h"

struct counting;
struct neighbour_watch;

/* Watches the process `pid`, or with 0 every target. `counting` and `options` must outlive it. */
int neighbour_watch_open(struct neighbour_watch **watch, const struct counting *counting,
                         const struct live_options *options, int pid, struct failure *failure);
/* Sets snapshot->neighbours to what happened since the last call. */
int neighbour_watch_collect(struct neighbour_watch *watch, struct snapshot *snapshot,
                            struct failure *failure);
void neighbour_watch_close(struct neighbour_watch *watch);
