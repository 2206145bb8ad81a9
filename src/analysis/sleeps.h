/* A profile's time off the CPU, summed by cause, task and place.
 *
 * A thread is idle at a place if it spends nearly all its sleep there, for at least half as long as
 * any thread sleeps, and either waits there for work or is never woken. One that waits for a lock,
 * a disk or a page is never idle. */
#pragma once

#include "analysis/sleep_cause.h"

#define SLEEP_PLACE_FRAMES 3
#define SLEEP_WAKERS 3

enum idle_choice {
    IDLE_UNLESS_ALL, /* leaves the idle sleeps out, unless there is hardly anything else */
    IDLE_KEPT,
    IDLE_LEFT_OUT,
};

/* It points into the profile. */
struct sleep_line {
    enum sleep_cause cause;
    bool is_idle;
    const struct identity *who; /* one of the threads; their names differ only in their numbers */
    bool is_one_process;
    size_t threads;
    const struct profile_function *place[SLEEP_PLACE_FRAMES]; /* innermost first; may end in NULL */
    struct sleep_amounts amounts;
    uint64_t blocked_ns;
    struct sleep_waker {
        struct profile_waker waker; /* a PID of 0 stands for tasks of one name in several */
        uint64_t ns, count;
    } wakers[SLEEP_WAKERS]; /* of the sleeps that ended, those that ended the most time */
    size_t waker_count;
    uint64_t woken_ns; /* by all wakers, listed or not */
};

struct sleep_summary {
    struct sleep_line *lines; /* the longest first; those that are left out come last */
    size_t count, kept;
    struct sleep_amounts total, causes[SLEEP_CAUSES]; /* of the kept lines */
    uint64_t left_out_ns;
    bool *is_left_out; /* by the profile's sleeps */
};

struct sleep_summary sleeps_summarize(const struct profile *profile, enum idle_choice idle);
void sleep_summary_release(struct sleep_summary *summary);
/* A profile of the event PROFILE_OFF_CPU, whose samples are the sleeps, weighted in nanoseconds. It
 * has all the sleeps themselves too. */
struct profile *sleeps_as_samples(const struct profile *profile, enum idle_choice idle);

/* The rest give raw, untrusted bytes, for the caller to free. "worker-*". */
char *sleep_line_task(const struct sleep_line *line);
/* "fdatasync <- commit <- main". */
char *sleep_line_place(const struct sleep_line *line);
/* "holder (812)", "[timer] 80%, ...", or "[still asleep]". */
char *sleep_line_wakers(const struct sleep_line *line);
