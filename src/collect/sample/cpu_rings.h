/* On each CPU, the sampling event and a ring for the kernel's records of mmap, fork and exec. */
#pragma once

#include "collect/sample/event_choice.h"
#include "symbol/process/address_space.h"

struct sampler_events;

struct sampler_wiring {
    const struct sampler_choice *choice;
    const char *procfs;
    int program_fd;
    struct spaces *spaces;       /* receives the records */
    struct profile_losses *lost; /* what the events and the rings lose is added to it */
};

/* Sampling starts at once. Fails with -ENODEV if one of the CPUs is offline. */
int sampler_events_open(struct sampler_events **events, const struct sampler_wiring *wiring,
                        const struct cpuset *cpus, struct failure *failure);
void sampler_events_close(struct sampler_events *events);
/* Readable when a ring is a quarter full. */
int sampler_events_fd(const struct sampler_events *events);
/* Applies every record from before this call. */
void sampler_events_read(struct sampler_events *events);
const struct cpuset *sampler_events_cpus(const struct sampler_events *events);
/* Returns once every run of the program that had begun has ended. Adds up the time in which the
 * events of `cpus` didn't run, and restarts those that lost their counters. False if they no longer
 * cover `cpus`: a CPU has come or gone, and the events of one that returns stay dead. */
bool sampler_events_settle(struct sampler_events *events, const struct cpuset *cpus);
