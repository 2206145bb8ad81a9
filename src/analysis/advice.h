/* What limits a row, and what to try next. There is no advice from too few counts. */
#pragma once

#include <stdint.h>

#include "arch/topdown.h"

struct advice_evidence {
    uint64_t cpu_ns; /* the row's */
    double coverage; /* the lowest among the topdown inputs; 1 where nothing rotates */
    unsigned flags;  /* the row's, with the flags that measuring adds */
};

#define ADVICE_BOTTLENECK_WIDTH 16

/* Static words, such as "memory" or "bad speculation", or NULL. */
const char *advice_bottleneck(const struct topdown *topdown,
                              const struct advice_evidence *evidence);
/* One line without the row's name, for the caller to free, or NULL. */
char *advice_line(const struct topdown *topdown, const struct advice_evidence *evidence);
