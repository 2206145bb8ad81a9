/* The programs of bpf/sleeps in the kernel. They borrow the sampling program's unwind tables. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/sleeps/shared.h"
#include "collect/options.h"

struct counting;
struct sample_bpf;

struct sleep_programs {
    struct sleeps_bpf *skeleton;
    volatile struct sleep_control *control;
    bool unwinds;
    struct bpf_link *return_link;
    /* The skeleton owns these descriptors. */
    int sleepers_map, sums_maps[2], stacks_ring, records_ring;
};

/* `sampling` is loaded already. Close `programs` even after a failure. */
int sleep_programs_open(struct sleep_programs *programs, const struct counting *counting,
                        const struct sample_bpf *sampling, const struct live_options *options,
                        int pid, struct failure *failure);
void sleep_programs_close(struct sleep_programs *programs);
/* Lets the programs put off stacks, once they have asked to. That slows every system call a little.
 */
void sleep_programs_service(struct sleep_programs *programs);
/* A descriptor from which each struct sleep_under_way can be read, or a negative errno. */
int sleep_programs_list(const struct sleep_programs *programs);
