/* The options of compare, and its two jobs. Each returns the exit status. */
#pragma once

#include "analysis/compare_recordings.h"
#include "analysis/compare_runs.h"
#include "cmd/options/options.h"

struct compare_options {
    const char *subjects[SIDES]; /* command lines, or paths of recordings */
    struct view_options view;
    struct compare_runs_goal goal;
    /* For commands. */
    struct count_options count;
    unsigned warmup, min_runs, max_runs;
    bool no_shell, show_output, quiet;
    /* For recordings. */
    struct time_range range;
    enum compare_recordings_scale scale;
};

int compare_commands(struct compare_options *options);
