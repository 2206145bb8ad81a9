/* Copies items from one profile to another, each once, with the items that they point to. */
#pragma once

#include "model/profile.h"

struct profile_copy;

/* `to` and the originals must outlive the copier. */
struct profile_copy *profile_copy_new(struct profile *to);
void profile_copy_free(struct profile_copy *copier);

const struct profile_function *profile_copy_function(struct profile_copy *copier,
                                                     const struct profile_function *function);
const struct profile_location *profile_copy_location(struct profile_copy *copier,
                                                     const struct profile_location *location);
const struct profile_stack *profile_copy_stack(struct profile_copy *copier,
                                               const struct profile_stack *stack);
const struct profile_thread *profile_copy_thread(struct profile_copy *copier,
                                                 const struct profile_thread *thread);
/* From now on `copy`, an item of the new profile, stands for the location or stack `original`. */
void profile_copy_replace(struct profile_copy *copier, const void *original, const void *copy);
/* As profile_merge. */
bool profile_copy_merge(struct profile_copy *copier, const struct profile *part,
                        profile_filter filter, void *context);
