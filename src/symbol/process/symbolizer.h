/* Turns addresses at run time into a profile's locations. */
#pragma once

#include <linux/types.h>

#include "model/profile.h"
#include "symbol/process/address_space.h"

struct naming;

/* Takes the kernel's symbols, which may be NULL. */
struct naming *naming_new(struct symtab *kernel);
void naming_free(struct naming *naming);
/* Locations go to `profile` from now on. Call this after each spaces_expire too, as it forgets what
 * it has looked up. */
void naming_start(struct naming *naming, struct profile *profile);

/* Of an address that is certainly code. */
const struct profile_location *naming_locate(struct naming *naming, struct space *space,
                                             uint64_t address, uint64_t time);
/* `frames` start with the innermost; the first `kernel_depth` are the kernel's. The stack ends
 * before a caller that is in no code, as happens where a program keeps no frame pointer. */
const struct profile_stack *naming_stack(struct naming *naming, struct space *space,
                                         const __u64 *frames, size_t depth, size_t kernel_depth,
                                         uint64_t time);
