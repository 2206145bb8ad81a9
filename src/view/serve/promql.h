/* A metric's formula as a query over the exported counters. */
#pragma once

#include "model/layout.h"

/* For the caller to free, or NULL if it would be too long. With a `pmu`, of that kind of core. */
char *promql_of_formula(const struct layout *layout, const struct expression *formula,
                        const char *pmu);
