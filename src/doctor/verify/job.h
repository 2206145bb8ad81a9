/* Runs a loop in threads of its own on one CPU, and counts them in both ways. The threads are
 * asleep when counting starts and ends, so both ways see the same work. */
#pragma once

#include "doctor/self_test.h"
#include "doctor/verify/plain_count.h"

#define JOB_MAX_TASKS 2

struct job {
    int cpu;
    enum known_loop loop;
    size_t task_count;
    uint64_t turns;                /* that each task gets, one after the other */
    uint64_t steps[JOB_MAX_TASKS]; /* in a turn */
    enum plain_mode plain;
};

struct job_task {
    struct task_counts plain;
    struct row *row; /* for the caller to free; NULL without a collector */
};

/* `run` is the collector, or has no source. A failure is left in it. */
int verify_job_run(const struct job *job, struct self_test *run, struct job_task *results);
