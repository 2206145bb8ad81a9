/* Finds which part of topdown to split, by counting a running target for a moment at each level. */
#pragma once

#include "collect/live.h"

/* For the caller to free. NULL if it can't tell, as for a target that doesn't run meanwhile. */
char *scout_largest_part(const struct live_options *options);
