/* --from and --to, as an argp child. Its long-only keys are 0x1800 and up. */
#pragma once

#include <argp.h>

#include "base/time_range.h"

/* Into a zeroed struct time_range. */
extern const struct argp range_argp;
