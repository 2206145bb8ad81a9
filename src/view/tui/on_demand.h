/* Sampling and the search for neighbours. Both cost the machine something, so they run only while
 * a screen holds them. With a recording they do nothing. */
#pragma once

#include "model/source.h"

struct on_demand {
    struct source *source;
    unsigned sampling_holders, neighbours_holders;
    /* Why each couldn't start; empty if it did. */
    struct failure sampling, branches, neighbours;
    /* Since sampling started. */
    bool has_had_interval, has_had_samples;
    uint64_t unsampled_ns;
};

void on_demand_hold_sampling(struct on_demand *on_demand);
void on_demand_release_sampling(struct on_demand *on_demand);
/* Give it each interval. Branch records need a hardware event, and some PMUs count it but never
 * interrupt: it then samples without them. */
void on_demand_review(struct on_demand *on_demand, const struct snapshot *snapshot);
/* Those that hold it at the same time must name the same process. */
void on_demand_hold_neighbours(struct on_demand *on_demand, int pid);
void on_demand_release_neighbours(struct on_demand *on_demand);
