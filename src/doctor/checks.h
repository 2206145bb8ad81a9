/* Finds what this machine can measure by trying each thing. Of `options`, both use only the paths
 * and `verbose`. */
#pragma once

#include "collect/live.h"
#include "doctor/diagnosis.h"

void probe_machine(struct diagnosis *diagnosis, const struct live_options *options);
/* What couldn't be tried or listed is a warning on stderr. */
void probe_events(struct event_listing *listing, const struct live_options *options);
