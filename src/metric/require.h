/* --require: fail rather than leave a metric unmeasured or untrusted. */
#pragma once

#include "base/failure.h"
#include "model/snapshot.h"

/* Checks the comma-separated `metrics` against the layout, and against `total` unless it is NULL.
 */
int require_metrics(const char *metrics, const struct layout *layout, const struct row *total,
                    struct failure *failure);
