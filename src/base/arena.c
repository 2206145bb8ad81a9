#include "base/arena.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"

#define LARGEST_USUAL_BLOCK 32768

struct arena_block {
    struct arena_block *older;
    char bytes[] __attribute__((aligned(8)));
};

/* Blocks grow with the arena, as most arenas stay small. */
void *arena_take(struct arena *arena, size_t size)
{
    if (!arena->block || arena->left < size) {
        arena->block_size = MAX(MIN(2 * arena->block_size, LARGEST_USUAL_BLOCK), size);
        struct arena_block *block = memory_new(1, sizeof(*block) + arena->block_size);

        block->older = arena->block;
        arena->block = block;
        arena->left = arena->block_size;
    }
    arena->left -= size;
    return arena->block->bytes + arena->left;
}

void arena_release(struct arena *arena)
{
    for (struct arena_block *block = arena->block, *older; block; block = older) {
        older = block->older;
        free(block);
    }
}
