/* The way down a row's topdown, along the largest part of each level. */
#pragma once

#include "metric/measure.h"

struct drill_step {
    const char *part; /* static, or the layout's; NULL if nothing is known */
    unsigned level;
    double share;
    const struct layout_metric *deep; /* if it is the vendor's */
};

/* The last part on that way. */
struct drill_step drill_down(const struct measures *measures);
/* For a run with parts below level 2: what to run next, for the caller to free; or NULL. */
char *drill_down_advice(const struct measures *measures);
