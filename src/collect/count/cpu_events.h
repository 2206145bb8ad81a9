/* The plan's perf events on each watched CPU, and their places in the programs' map. */
#pragma once

#include "collect/count/programs.h"
#include "pmu/plan.h"

struct cpu_events;

/* Checks that the events' descriptors fit under RLIMIT_NOFILE, and raises the limit if need be. */
int cpu_events_reserve(const struct plan *plan, const struct cpuset *cpus, struct failure *failure);

/* The arguments must outlive the result. */
struct cpu_events *cpu_events_new(const struct plan *plan, const struct programs *programs,
                                  const char *procfs);
void cpu_events_free(struct cpu_events *events);
/* Groups that rotate are opened switched off. */
int cpu_events_open(struct cpu_events *events, int cpu, struct failure *failure);
/* Switches a rotating group on or off. At most one may be on. */
void cpu_events_switch(struct cpu_events *events, int cpu, size_t group, bool on);
/* Reopens the groups that lost their counters, or whose CPU went offline. A group that still fails
 * is left for the next call. */
void cpu_events_repair(struct cpu_events *events, int cpu);
/* Until the next repair. */
void cpu_events_close(struct cpu_events *events, int cpu);
