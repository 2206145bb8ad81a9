/* One region's programs in the kernel, and the probes that run them. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/regions/shared.h"
#include "collect/map_walk.h"
#include "collect/options.h"
#include "symbol/probe/probe.h"

struct counting;

struct region_programs {
    struct regions_bpf *skeleton;
    struct setup setup;
    volatile struct region_control *control;
    struct region_cpu *cpus;
    struct bpf_link **links;
    size_t link_count, link_capacity;
};

/* Loads the programs that the roles in `probes` need. `first` is the run's first region, or NULL.
 * Close `programs` even after a failure. */
int region_programs_open(struct region_programs *programs, const struct counting *counting,
                         const struct live_options *options, const struct probe_list *probes,
                         const struct region_programs *first, struct failure *failure);
void region_programs_close(struct region_programs *programs);

/* A place in a file, for one process or, with a PID of -1, for all. */
struct probe_place {
    const char *path;
    uint64_t offset, semaphore_offset;
    int pid;
};

/* Returns 0 or a negative errno. */
int region_programs_attach(struct region_programs *programs, enum probe_role role,
                           const struct probe_place *place);
void region_programs_detach_last(struct region_programs *programs);
/* Tells the programs that a probe waits this far after the function's start. */
void region_programs_add_landing(struct region_programs *programs, uint64_t distance);
/* Sends the programs to the other side of their sums. */
void region_programs_switch(struct region_programs *programs);
/* Empties the side that isn't in use: first each struct call_sums, then each struct length_bucket.
 */
int region_programs_empty(struct region_programs *programs, map_visitor visit_sums,
                          map_visitor visit_lengths, void *context);
