/* The stacks that the kernel's sums of sleeps refer to by ID. */
#pragma once

#include "bpf/sleeps/shared.h"
#include "symbol/process/symbolizer.h"

struct sleep_stacks;

/* Borrows all three. */
struct sleep_stacks *sleep_stacks_new(struct address_spaces *spaces, struct symbolizer *symbolizer,
                                      struct kernel_code *kernel);
void sleep_stacks_free(struct sleep_stacks *stacks);
/* Copies a stack whose `period` is its ID. */
void sleep_stacks_add(struct sleep_stacks *stacks, const struct sample_value *stack);
/* Joins and names a sleep's two stacks, in `profile`, to which the symbolizer is sending. */
const struct profile_stack *sleep_stacks_name(struct sleep_stacks *stacks, struct profile *profile,
                                              const struct sleep_key *key, int pid);
/* Ends a round that began at `time`, and forgets the stacks that have fallen out of use. */
void sleep_stacks_expire(struct sleep_stacks *stacks, uint64_t time);
