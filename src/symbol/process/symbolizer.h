/* Turns addresses at run time into a profile's locations. */
#pragma once

#include <linux/types.h>

#include "model/profile.h"
#include "symbol/kernel.h"
#include "symbol/process/address_space.h"

struct symbolizer;

/* Borrows `kernel`, which may be NULL. Addresses from `kernel_start` up are the kernel's. */
struct symbolizer *symbolizer_new(struct kernel_code *kernel, uint64_t kernel_start);
void symbolizer_free(struct symbolizer *symbolizer);
/* Sends locations to `profile`, and clears the cache. Call after address_spaces_expire() too. */
void symbolizer_start(struct symbolizer *symbolizer, struct profile *profile);

/* The location of an address that is certainly code. */
const struct profile_location *symbolizer_locate(struct symbolizer *symbolizer,
                                                 struct address_space *space, uint64_t address,
                                                 uint64_t time);
/* `frames` holds at least one frame, innermost first; the first `kernel_depth` are the kernel's.
 * The stack ends at a caller that is in no code, and then isn't whole whatever `ending` says. */
const struct profile_stack *symbolizer_stack(struct symbolizer *symbolizer,
                                             struct address_space *space, const __u64 *frames,
                                             size_t depth, size_t kernel_depth,
                                             enum stack_ending ending, uint64_t time);
