#include "collect/sleeps/sleep_stacks.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "collect/from_kernel.h"

#define ROUNDS_KEPT 3
#define MOST_TRACING_FRAMES 12

struct known_stack {
    uint64_t id, round;
    struct sample_value stack;
};

struct sleep_stacks {
    struct address_spaces *spaces;
    struct symbolizer *symbolizer;
    struct kernel_code *kernel;
    htab_t known;
    uint64_t round, round_start;
};

struct sleep_stacks *sleep_stacks_new(struct address_spaces *spaces, struct symbolizer *symbolizer,
                                      struct kernel_code *kernel)
{
    struct sleep_stacks *stacks = memory_new(1, sizeof(*stacks));

    *stacks = (struct sleep_stacks){spaces, symbolizer, kernel, .known = memory_id_table()};
    return stacks;
}

void sleep_stacks_free(struct sleep_stacks *stacks)
{
    if (stacks)
        htab_delete(stacks->known);
    free(stacks);
}

static bool is_switching(const struct sleep_stacks *stacks, uint64_t return_address)
{
    static const char *const names[] = {"__switch_to", "__switch_to_asm", "__schedule", "schedule"};
    const struct symbol *symbol =
        kernel_code_find(stacks->kernel, return_address - 1, stacks->round_start);

    for (size_t i = 0; symbol && i < ARRAY_SIZE(names); i++)
        if (!strcmp(symbol->name, names[i]))
            return true;
    return false;
}

/* Every sleep ends in the scheduler, and there in bpfpmu's own program. */
static size_t frames_to_drop(const struct sleep_stacks *stacks, const struct sample_value *stack)
{
    size_t count = 0;

    for (size_t i = 0; i + 1 < stack->kernel_depth && i < MOST_TRACING_FRAMES; i++)
        if (is_switching(stacks, stack->frames[i]))
            count = i + 1;
    return count;
}

void sleep_stacks_add(struct sleep_stacks *stacks, const struct sample_value *stack)
{
    size_t dropped = frames_to_drop(stacks, stack), depth = stack->depth - dropped;
    void **slot = htab_find_slot(stacks->known, &stack->period, INSERT);
    struct known_stack *known = *slot =
        memory_resize(*slot, 1, sizeof(*known) + depth * sizeof(__u64));

    *known = (struct known_stack){stack->period, stacks->round, *stack};
    known->stack.depth = depth;
    memcpy(known->stack.frames, stack->frames + dropped, depth * sizeof(__u64));
}

static const struct sample_value *use(struct sleep_stacks *stacks, uint64_t id)
{
    struct known_stack *known = htab_find(stacks->known, &id);

    if (known)
        known->round = stacks->round;
    return known ? &known->stack : NULL;
}

const struct profile_stack *sleep_stacks_name(struct sleep_stacks *stacks, struct profile *profile,
                                              const struct sleep_key *key, int pid)
{
    const struct sample_value *kernel = use(stacks, key->kernel_stack),
                              *user = use(stacks, key->user_stack);
    size_t kernel_depth = kernel ? kernel->depth : 0;
    size_t user_depth = user ? MIN(user->depth, SAMPLE_FRAMES - kernel_depth) : 0;
    /* Mappings from before the round are forgotten, but a sleeper's are the same now. */
    uint64_t time = MAX(user ? user->first_ns : 0, stacks->round_start);
    enum stack_ending ending = user && user_depth == user->depth ? ending_from_kernel(user->end)
                               : key->user_stack == STACK_ABSENT ? ENDING_WHOLE
                                                                 : ENDING_CUT;
    __u64 frames[SAMPLE_FRAMES];

    if (!kernel_depth && !user_depth)
        return profile_add_ending(profile, ENDING_CUT);
    if (kernel_depth) {
        memcpy(frames, kernel->frames, kernel_depth * sizeof(*frames));
        frames[0]--; /* a return address, as the rest are */
    }
    if (user_depth)
        memcpy(frames + kernel_depth, user->frames, user_depth * sizeof(*frames));
    return symbolizer_stack(stacks->symbolizer,
                            user_depth ? address_spaces_secure(stacks->spaces, pid, time) : NULL,
                            frames, kernel_depth + user_depth, kernel_depth, ending, time);
}

void sleep_stacks_expire(struct sleep_stacks *stacks, uint64_t time)
{
    memory_id_forget_old(stacks->known, stacks->round, ROUNDS_KEPT);
    stacks->round++;
    stacks->round_start = time;
}
