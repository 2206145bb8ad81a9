/* Counts and prints, with no interaction: the body of `stat` and of `top -b`. */
#pragma once

#include "cmd/options/options.h"

struct batch_options {
    struct count_options count;
    struct view_options view;
    uint64_t interval_ns; /* 0 for the totals alone */
    uint64_t intervals;   /* 0 for no limit */
    bool neighbours;
};

/* Returns the exit status. */
int batch_run(struct batch_options *options);
int batch_replay(const struct batch_options *options, struct source *recording,
                 struct failure *failure);
