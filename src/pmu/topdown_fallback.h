/* Finds the best topdown that runs, stepping down from level 2 through level 1 to stall ratios. */
#pragma once

#include "pmu/grouping.h"

#define LADDER_ANY_STYLE (-1)
#define LADDER_REASON_SIZE 256

struct ladder_request {
    const struct event_context *context;
    unsigned level;
    int style; /* an enum method_style, or LADDER_ANY_STYLE */
};

struct ladder_result {
    struct topdown_setup setup;
    char missing[LADDER_REASON_SIZE]; /* why there is no method, or only one of stall ratios */
    struct names notes;               /* what was given up, and why; for the caller to release */
    unsigned concessions;             /* as in struct plan */
};

/* Reads a value of --td-method. NULL means auto. */
int ladder_parse_style(const char *text, int *style, struct failure *failure);
/* `lineup` is arranged already. It gains the method's events, or is left as it was. */
void ladder_descend(struct ladder_result *result, struct lineup *lineup,
                    const struct ladder_request *request, struct trial *trial);
