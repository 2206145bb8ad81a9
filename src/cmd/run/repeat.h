/* Runs a command again and again on one session, for stat -r and compare. */
#pragma once

#include "analysis/runs.h"
#include "cmd/run/session.h"

#define REPEAT_MAX_RUNS 10000

/* stat -r: prints each metric's mean and spread. Opens the output itself, and returns the exit
 * status. `options` must have a command. */
int repeat_run(struct count_options *options, const struct view_options *view, unsigned runs);

/* Runs `command` once, and adds the result to `runs`, which may be NULL. Returns 0, a negative
 * errno, or the positive exit status of a run that failed or was interrupted, which isn't added. */
int repeat_once(struct session *session, const struct count_options *options, char **command,
                struct runs *runs, struct failure *failure);
