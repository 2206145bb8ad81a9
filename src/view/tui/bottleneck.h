/* What limits a row, in words, as a column that sorts. */
#pragma once

#include "metric/metric.h"

/* Its value only orders the words. */
extern const struct metric bottleneck_metric;

/* Static, or NULL. */
const char *bottleneck_words(const struct measures *measures);
/* With what to try next, for the caller to free, or NULL. */
char *bottleneck_advice(const struct measures *measures);
