/* Judges the evidence of `doctor --verify`. No threshold here has been tried on silicon, so each
 * is wide enough that only a real fault should cross it. */
#pragma once

#include "doctor/verify/evidence.h"

enum verdict_result {
    VERDICT_PASS,
    VERDICT_FAIL,
    VERDICT_NOT_CHECKED,
};

#define VERDICT_RESULTS 3

struct check_verdict {
    const char *name;
    enum verdict_result result;
    enum verdict_unit {
        VERDICT_COUNT,
        VERDICT_RATIO,
        VERDICT_SHARE,
    } unit;
    double expected, measured; /* NAN where there is none */
    double tolerance;          /* relative; NAN where `expected` is a lower bound */
    const char *source;        /* of `expected`: "known", "plain" or "plain, other run" */
    char note[320];            /* always says why, if it wasn't checked */
};

#define VERDICTS_PER_CORE 14

struct verdicts {
    struct check_verdict of[LAYOUT_MAX_KINDS][VERDICTS_PER_CORE];
    size_t result_counts[VERDICT_RESULTS];
};

void verdicts_reach(struct verdicts *verdicts, const struct evidence *evidence);
