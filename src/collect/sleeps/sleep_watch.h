/* The sampler's part for --off-cpu: where the targets sleep, for how long, and what wakes them. */
#pragma once

#include "collect/sleeps/sleep_programs.h"
#include "collect/sleeps/sleep_stacks.h"

struct sleep_watch;
struct unwinder;

/* What the watch borrows from the sampler. */
struct sleep_wiring {
    const struct counting *counting;
    const struct sample_bpf *sampling;
    struct unwinder *unwinder; /* NULL unless stacks are unwound by table */
    struct address_spaces *spaces;
    struct symbolizer *symbolizer;
    struct kernel_code *kernel;
};

/* Watches the process `pid`; with 0, every target. */
int sleep_watch_open(struct sleep_watch **watch, const struct sleep_wiring *wiring,
                     const struct live_options *options, int pid, struct failure *failure);
void sleep_watch_close(struct sleep_watch *watch);
/* Call sleep_watch_service() when this descriptor, or that of the sampler's notices, is readable.
 */
int sleep_watch_fd(const struct sleep_watch *watch);
void sleep_watch_service(struct sleep_watch *watch);
/* A stack of EVENT_OF_SLEEP that the loader has finished. */
void sleep_watch_add_stack(struct sleep_watch *watch, const struct sample_value *stack);
/* Ends a round at `time`. Then finish the copies of stacks that have come, and call the next. */
int sleep_watch_end_round(struct sleep_watch *watch, uint64_t time, struct failure *failure);
/* Moves the round's sleeps into `profile`, to which the symbolizer is sending. */
void sleep_watch_empty(struct sleep_watch *watch, struct profile *profile);
