/* Gives the groups that don't fit together their turns, one at a time on each CPU. A thread of its
 * own does that, so that the turns go on while the loader names samples or writes its output. */
#pragma once

#include "collect/count/cpu_events.h"

struct rotation;

/* The arguments must outlive the result. */
int rotation_open(struct rotation **rotation, const struct programs *programs,
                  struct cpu_events *events, const char *procfs, struct failure *failure);
void rotation_close(struct rotation *rotation);
/* Between these two no turn ends, so the caller may open events and add CPUs. */
void rotation_pause(struct rotation *rotation);
void rotation_resume(struct rotation *rotation);
/* Begins the first turn on a CPU whose events are open. */
void rotation_add_cpu(struct rotation *rotation, int cpu);
