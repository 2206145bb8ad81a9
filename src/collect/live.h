/* The running machine as a source. */
#pragma once

#include "collect/options.h"

/* Counting starts before this returns. `options` must outlive the source. */
int live_open(struct source **source, const struct live_options *options, struct failure *failure);
/* For a source that was opened with a command: makes `pid` a target from its next exec. */
void live_await_exec(struct source *source, pid_t pid);
/* Makes the next snapshot the last of a run, in which every task that has exited has ended. */
void live_end_run(struct source *source);
