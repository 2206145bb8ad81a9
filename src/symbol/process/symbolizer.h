/* Turns addresses at run time into a profile's locations. */
#pragma once

#include <linux/types.h>

#include "model/profile.h"
#include "symbol/process/address_space.h"

struct symbolizer;

/* Takes the kernel's symbols, which may be NULL. */
struct symbolizer *symbolizer_new(struct symtab *kernel, uint64_t kernel_start);
void symbolizer_free(struct symbolizer *symbolizer);
/* Locations go to `profile` from now on. Call this after each spaces_expire too, as it forgets what
 * it has looked up. */
void symbolizer_start(struct symbolizer *symbolizer, struct profile *profile);

/* Of an address that is certainly code. */
const struct profile_location *symbolizer_locate(struct symbolizer *symbolizer, struct space *space,
                                                 uint64_t address, uint64_t time);
/* `frames` start with the innermost; the first `kernel_depth` are the kernel's. The stack ends
 * before a caller that is in no code, as happens where a program keeps no frame pointer. */
const struct profile_stack *symbolizer_stack(struct symbolizer *symbolizer, struct space *space,
                                             const __u64 *frames, size_t depth, size_t kernel_depth,
                                             uint64_t time);
