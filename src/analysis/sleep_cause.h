/* Why a task slept, in a plain word, from the functions on its stack. */
#pragma once

#include "model/profile.h"

enum sleep_cause {
    SLEEP_PAGE_FAULT,
    SLEEP_CHILD,
    SLEEP_CONDITION,
    SLEEP_LOCK,
    SLEEP_TIMER,
    SLEEP_PIPE,
    SLEEP_POLL,
    SLEEP_NETWORK,
    SLEEP_DISK,
    SLEEP_SIGNAL,
    SLEEP_TERMINAL,
    SLEEP_OTHER,
    SLEEP_CAUSES,
};

extern const char *const sleep_cause_names[SLEEP_CAUSES];

struct sleep_reason {
    enum sleep_cause cause;
    bool is_for_work; /* the way in which an idle thread would wait */
};

/* Remembers what it has found of one profile's functions. */
struct sleep_judge;

struct sleep_judge *sleep_judge_new(const struct profile *profile);
void sleep_judge_free(struct sleep_judge *judge);
struct sleep_reason sleep_judge_reason(struct sleep_judge *judge,
                                       const struct profile_sleep *sleep);
/* The frame that a reader would look at first: the C library's function that the program called, or
 * else the innermost in user mode, or else the innermost. */
const struct profile_stack *sleep_call_site(const struct profile_stack *stack);
