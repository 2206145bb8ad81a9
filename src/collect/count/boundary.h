/* Ends one interval and begins the next, on every watched CPU. */
#pragma once

#include "base/cpuset.h"
#include "collect/count/programs.h"

struct boundary {
    uint64_t time_ns;   /* of the last one, on our monotonic clock */
    int64_t clock_skew; /* from that clock to the programs' */
    /* Of the interval that it ended. */
    uint64_t cpu_ns;      /* all that the online CPUs had to give, by the scheduler's clock */
    unsigned left_asleep; /* idle CPUs, whose counts will come in a later interval */
    /* Private. */
    const struct programs *programs;
    uint64_t *clock_offsets; /* the highest so far, by CPU */
    int last_woken;
};

void boundary_init(struct boundary *boundary, const struct programs *programs);
void boundary_release(struct boundary *boundary);
int boundary_cross(struct boundary *boundary, const struct cpuset *watched,
                   const struct cpuset *online, struct failure *failure);
