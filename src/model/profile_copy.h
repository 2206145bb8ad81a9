/* Copies things from one profile to another, each once, with all that they point to. */
#pragma once

#include "model/profile.h"

struct profile_import;

/* `to`, and whatever is copied, must outlive it. */
struct profile_import *profile_import_new(struct profile *to);
void profile_import_free(struct profile_import *import);

const struct profile_location *profile_import_location(struct profile_import *import,
                                                       const struct profile_location *location);
const struct profile_stack *profile_import_stack(struct profile_import *import,
                                                 const struct profile_stack *stack);
const struct profile_thread *profile_import_thread(struct profile_import *import,
                                                   const struct profile_thread *thread);
