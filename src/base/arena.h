/* Memory for many small things that are freed together. The C library's obstacks would do, but
 * libiberty defines others of the same names. */
#pragma once

#include <stddef.h>

/* All zeros is empty. */
struct arena {
    struct arena_block *block; /* the newest */
    size_t left, block_size;
};

/* Zeroed. Aligned to 8 if every size so far is a multiple of 8. */
void *arena_take(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void arena_release(struct arena *arena);
