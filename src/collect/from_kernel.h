/* From the BPF programs' structures to the model's. */
#pragma once

#include "bpf/sample/shared.h"
#include "model/profile.h"

/* Without the cgroup, the CPU and the times. */
struct identity identity_from_kernel(const struct task_identity *task);
/* Adds `end` less `start`, without the split into user and system time. */
void usage_add_from_kernel(struct usage *usage, const struct totals *start,
                           const struct totals *end);
/* Fills in one kind's readings from its block, and returns the reading after them. */
struct reading *readings_from_kernel(struct reading *reading, const struct kind_setup *kind,
                                     const __u64 *block, bool estimated);
enum stack_ending ending_from_kernel(enum stack_end end);
