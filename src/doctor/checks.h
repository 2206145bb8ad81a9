/* Finds what this machine can measure by trying each thing. Of `options`, these use only the paths
 * and `log`. */
#pragma once

#include "collect/live.h"
#include "doctor/diagnosis.h"

void checks_run(struct diagnosis *diagnosis, const struct live_options *options);
void event_listing_fill(struct event_listing *listing, const struct live_options *options);
/* The same events and the vendor's metrics, without trying any. */
void event_listing_describe(struct event_listing *listing, const struct live_options *options);
