/* Counting on the watched CPUs, an interval at a time. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/count/shared.h"
#include "collect/options.h"
#include "pmu/plan.h"

struct counting;

/* Plans the events, fills in `layout` except for its target, and starts counting. `cgroup` is the
 * target's, or NULL. `options` and `layout` must outlive the result. */
int counting_open(struct counting **counting, const struct live_options *options,
                  const char *cgroup, struct layout *layout, struct failure *failure);
void counting_close(struct counting *counting);

/* Call counting_service() when this descriptor is readable. */
int counting_fd(const struct counting *counting);
void counting_service(struct counting *counting);
/* Ends the interval, and fills in an empty snapshot. */
int counting_collect(struct counting *counting, bool ends_run, struct snapshot *snapshot,
                     struct failure *failure);
bool counting_target_ended(struct counting *counting);
/* Closes the events, so that others can have their counters, or opens them again. */
void counting_lend_counters(struct counting *counting, bool lent);
/* Makes `pid` a target from its next exec. */
void counting_await_exec(struct counting *counting, pid_t pid);

/* For another BPF object that includes bpf/count/observer.h: open the object with these options,
 * call counting_share() with its rodata->setup, and then load it. */
const struct bpf_object_open_opts *counting_open_options(const struct counting *counting);
int counting_share(const struct counting *counting, struct bpf_object *object, struct setup *setup,
                   struct failure *failure);
/* The path of a cgroup seen in the interval just ended, or NULL. Valid until the next call. */
const char *counting_cgroup(const struct counting *counting, uint64_t id);
/* NULL unless they were asked for. */
struct command_lines *counting_command_lines(const struct counting *counting);
/* The bytes of a pointer in the kernel. */
unsigned counting_word_size(const struct counting *counting);
/* The CPUs being counted on. */
const struct cpuset *counting_cpus(const struct counting *counting);
/* NULL while the counters are lent. */
const struct plan *counting_plan(const struct counting *counting);
