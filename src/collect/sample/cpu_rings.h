/* The sampling event on each sampled CPU, and on every CPU a ring for the kernel's records of mmap,
 * fork and exec, and of the code that it makes. */
#pragma once

#include "collect/sample/event_choice.h"
#include "symbol/kernel.h"
#include "symbol/process/address_space.h"

struct cpu_rings;

struct cpu_rings_wiring {
    const struct event_choice *choice;
    const char *procfs, *sysfs;
    int program_fd;
    struct address_spaces *spaces; /* receives the records */
    struct kernel_code *kernel;    /* likewise, unless it is NULL */
    struct profile_losses *lost;   /* receives the losses of the events and rings */
};

/* Sampling starts at once. Fails with -ENODEV if one of the CPUs is offline. */
int cpu_rings_open(struct cpu_rings **rings, const struct cpu_rings_wiring *wiring,
                   const struct cpuset *cpus, struct failure *failure);
void cpu_rings_close(struct cpu_rings *rings);
/* Readable when a ring is a quarter full. */
int cpu_rings_fd(const struct cpu_rings *rings);
/* Applies to the address spaces every record written before this call. */
void cpu_rings_read(struct cpu_rings *rings);
const struct cpuset *cpu_rings_cpus(const struct cpu_rings *rings);
/* Waits for the samples in progress. Adds up the time in which the events on `cpus` didn't run, and
 * restarts any event that lost its counter. False if the rings must be reopened: a CPU has come or
 * gone, and a returning CPU's events stay dead. */
bool cpu_rings_settle(struct cpu_rings *rings, const struct cpuset *cpus);
