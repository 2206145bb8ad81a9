/* When the groups of events don't fit on the counters together, runs them in turns on each CPU. */
#pragma once

#include "collect/count/cpu_events.h"

struct rotation;

/* The arguments must outlive the result. */
int rotation_open(struct rotation **rotation, const struct programs *programs,
                  struct cpu_events *events, struct failure *failure);
void rotation_close(struct rotation *rotation);
/* Begins the first turn on a CPU whose events are open. */
void rotation_add_cpu(struct rotation *rotation, int cpu);
/* Call rotation_service() when this descriptor is readable. -1 if no groups take turns. */
int rotation_fd(const struct rotation *rotation);
void rotation_service(struct rotation *rotation);
