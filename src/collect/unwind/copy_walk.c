#include "collect/unwind/copy_walk.h"

#include <string.h>
#include <sys/uio.h>

#include "bpf/sample/unwind_step.h"

#define LARGEST_FRAME (8 << 20)

struct reading {
    const struct stack_copy *copy;
    const struct unwind_walk *walk;
    int pid;
    bool ran_out; /* a word of the stack was wanted that wasn't copied */
};

/* The loader made the table, so its places need no check. */
static __always_inline const void *table_words(void *table, __u32 place, __u32 count)
{
    (void)count;
    return (const uint32_t *)table + place;
}

static __always_inline bool stack_word(void *memory, __u64 address, __u64 *word)
{
    struct reading *reading = memory;
    const struct stack_copy *copy = reading->copy;
    uint64_t offset = address - copy->address;

    if (offset > copy->pages * COPY_PAGE - sizeof(*word)) {
        reading->ran_out |= address - reading->walk->sp < LARGEST_FRAME;
        return false;
    }
    if (offset % sizeof(*word) || !(copy->readable >> offset / COPY_PAGE & 1))
        return false;
    memcpy(word, copy->bytes + offset, sizeof(*word));
    return true;
}

/* Code isn't in the copy, but seldom changes so soon. */
static __always_inline __u64 code_word(void *memory, __u64 address)
{
    const struct reading *reading = memory;
    __u64 word = 0;

    process_vm_readv(reading->pid, &(struct iovec){&word, sizeof(word)}, 1,
                     &(struct iovec){(void *)(uintptr_t)address, sizeof(word)}, 1, 0);
    return word;
}

void copy_walk(const struct stack_copy *copy, const struct unwind_machine *machine,
               code_finder find, void *context, struct sample_value *sample)
{
    struct unwind_walk walk = copy->walk;
    struct unwind_mapping mapping = {0};
    const uint32_t *table = NULL;

    memcpy(sample, copy->sample, sizeof(copy->sample));
    struct reading reading = {copy, &walk, sample->who.pid, false};

    for (sample->end = STACK_OPEN; sample->end == STACK_OPEN;) {
        uint64_t address = walk_address(&walk);

        reading.ran_out = false;
        if (mapping_holds(&mapping, address) ||
            find(context, address, walk.interrupted, &mapping, &table)) {
            struct unwind_rule rule = {.kind = RULE_UNKNOWN};

            if (table)
                rule = rule_find(&walk, (void *)table, address - mapping.base);
            sample->end = unwind_step(&walk, sample, machine, &mapping, rule, &reading);
        } else {
            if (walk.interrupted)
                frame_add(sample, &walk, false);
            sample->end = STACK_BROKEN;
        }
    }
    if (sample->end == STACK_BROKEN && reading.ran_out)
        sample->end = STACK_CUT;
    sample->frames[0] = copy->sampled;
}
