/* Finds the best topdown that runs, stepping down from level 2 through level 1 to stall ratios. */
#pragma once

#include "pmu/grouping.h"

#define FALLBACK_ANY_STYLE (-1)

struct topdown_fallback_request {
    const struct event_context *context;
    unsigned level;
    int style; /* an enum method_style, or FALLBACK_ANY_STYLE */
};

struct topdown_fallback_result {
    struct topdown_setup setup;
    /* The caller releases these three. */
    struct reason missing; /* why there is no method, or only one of stall ratios */
    struct names notes;    /* what was given up, and why */
    struct reason limit;   /* the gravest of the notes */
    unsigned concessions;  /* as in struct plan */
};

/* Reads a value of --td-method. NULL means auto. */
int topdown_fallback_parse_style(const char *text, int *style, struct failure *failure);
/* `grouping` is arranged already. It gains the method's events, or is left as it was. */
void topdown_fallback_run(struct topdown_fallback_result *result, struct grouping *grouping,
                          const struct topdown_fallback_request *request, struct trial *trial);
