/* Sampling and the search for neighbours. Both cost the machine something, so each runs only from a
 * screen's hold to its release. Neither runs for a recording. */
#pragma once

#include "model/source.h"

struct on_demand {
    struct source *source;
    unsigned sampling_holders, neighbours_holders, borrowers;
    /* Why each couldn't start; empty after a success. */
    struct failure sampling, branches, neighbours;
    /* Since sampling started. */
    bool has_stacks, has_sleeps, has_topdown, has_had_interval, has_had_samples;
    uint64_t unsampled_ns;
    int sleeps_pid;
};

void on_demand_hold_sampling(struct on_demand *on_demand);
void on_demand_release_sampling(struct on_demand *on_demand);
/* Restarts a held sampling with stacks, which then stay until its release. On failure it goes on
 * without them. */
int on_demand_add_stacks(struct on_demand *on_demand, struct failure *failure);
/* The same with the sleeps of the process `pid`, or with 0 of every target. */
int on_demand_add_sleeps(struct on_demand *on_demand, int pid, struct failure *failure);
/* Restarts a held sampling with topdown's events, on borrowed counters, or as it was before. */
int on_demand_toggle_topdown(struct on_demand *on_demand, struct failure *failure);
/* The source counts no events from the first borrowing to the last return. */
void on_demand_borrow_counters(struct on_demand *on_demand);
void on_demand_return_counters(struct on_demand *on_demand);
/* Call with each interval. Branch records need a hardware event, which some PMUs count without ever
 * interrupting. Sampling then restarts without branch records. */
void on_demand_review(struct on_demand *on_demand, const struct snapshot *snapshot);
/* Screens that hold the search at the same time must name the same process. */
void on_demand_hold_neighbours(struct on_demand *on_demand, int pid);
void on_demand_release_neighbours(struct on_demand *on_demand);
