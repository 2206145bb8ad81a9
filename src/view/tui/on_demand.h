/* Sampling and the search for neighbours. Both cost the machine something, so they run only while
 * a screen holds them. With a recording they do nothing. */
#pragma once

#include "model/source.h"

struct probes {
    struct source *source;
    unsigned sampling_holders, neighbours_holders;
    /* Why each couldn't start; empty if it did. */
    struct failure sampling, branches, neighbours;
    /* Since sampling started. */
    bool has_had_interval, has_had_samples;
    uint64_t unsampled_ns;
};

void probes_hold_sampling(struct probes *probes);
void probes_release_sampling(struct probes *probes);
/* Give it each interval. Branch records need a hardware event, and some PMUs count it but never
 * interrupt: it then samples without them. */
void probes_review(struct probes *probes, const struct snapshot *snapshot);
/* Those that hold it at the same time must name the same process. */
void probes_hold_neighbours(struct probes *probes, int pid);
void probes_release_neighbours(struct probes *probes);
