/* A short run of the live source on bpfpmu itself, busy on one CPU. */
#pragma once

#include "collect/live.h"

struct self_test {
    struct live_options options;
    pid_t self;
    struct source *source;
    struct snapshot *snapshot; /* of the last exercise */
    struct failure failure;
};

/* Takes the paths and `user_only` from `given`. The rest are as in struct plan_request. */
int self_test_open(struct self_test *run, const struct live_options *given, const char *events,
                   int topdown_level);
/* Keeps one of `cpus` busy for a moment, or any CPU if that is NULL. `sampling` may be NULL too. */
int self_test_exercise(struct self_test *run, const struct cpuset *cpus,
                       const struct sampling_request *sampling);
/* Ends the interval, and puts it in `snapshot`. */
int self_test_snapshot(struct self_test *run);
/* Also after a failure to open, and a second time. */
void self_test_close(struct self_test *run);
