#include "model/profile_copy.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/finder.h"

/* A table, not arrays by index: the original may be a whole segment, far larger than the copy. */
struct profile_copy {
    struct profile *to;
    struct finder copies;
};

struct copy {
    const void *copy;
};

struct profile_copy *profile_copy_new(struct profile *to)
{
    struct profile_copy *copier = memory_new(1, sizeof(*copier));

    copier->to = to;
    return copier;
}

void profile_copy_free(struct profile_copy *copier)
{
    if (!copier)
        return;
    finder_release(&copier->copies);
    free(copier);
}

static struct copy *copy_of(struct profile_copy *copier, const void *original)
{
    return finder_get(&copier->copies, FINDER_KEY((uintptr_t)original), sizeof(struct copy));
}

void profile_copy_replace(struct profile_copy *copier, const void *original, const void *copy)
{
    copy_of(copier, original)->copy = copy;
}

static const struct profile_binary *copy_binary(struct profile_copy *copier,
                                                const struct profile_binary *binary)
{
    struct copy *entry = copy_of(copier, binary);

    if (!entry->copy)
        entry->copy = profile_add_binary(copier->to, binary->type, binary->path, binary->build_id);
    return entry->copy;
}

const struct profile_function *profile_copy_function(struct profile_copy *copier,
                                                     const struct profile_function *function)
{
    struct copy *entry = copy_of(copier, function);

    if (!entry->copy)
        entry->copy = profile_identify_function(copier->to, copy_binary(copier, function->binary),
                                                function->identity);
    return entry->copy;
}

const struct profile_location *profile_copy_location(struct profile_copy *copier,
                                                     const struct profile_location *location)
{
    struct copy *entry = copy_of(copier, location);

    if (!entry->copy)
        entry->copy =
            profile_add_location(copier->to, profile_copy_function(copier, location->function),
                                 location->offset, location->address);
    return entry->copy;
}

const struct profile_stack *profile_copy_stack(struct profile_copy *copier,
                                               const struct profile_stack *stack)
{
    if (!stack)
        return NULL;
    struct copy *entry = copy_of(copier, stack);

    if (!entry->copy) {
        const struct profile_stack *caller = profile_copy_stack(copier, stack->caller);

        entry->copy =
            profile_add_stack(copier->to, caller, profile_copy_location(copier, stack->location));
    }
    return entry->copy;
}

const struct profile_thread *profile_copy_thread(struct profile_copy *copier,
                                                 const struct profile_thread *thread)
{
    struct copy *entry = copy_of(copier, thread);

    if (!entry->copy)
        entry->copy = profile_add_thread(copier->to, &thread->who);
    return entry->copy;
}

/* A waker is only named, so no filter leaves it out. */
static void merge_sleep(struct profile_copy *copier, struct profile_sleep sleep,
                        const struct profile_thread *thread)
{
    if (!thread)
        return;
    sleep.thread = thread;
    sleep.stack = profile_copy_stack(copier, sleep.stack);
    profile_add_sleep(copier->to, &sleep);
}

/* `threads` holds the copy of each of the part's threads, or NULL for one left out. */
static void merge_tables(struct profile_copy *copier, const struct profile *part,
                         const struct profile_thread **threads)
{
    for (size_t i = 0; i < part->samples.count; i++) {
        const struct profile_sample *sample = part->samples.items[i];

        if (threads[sample->thread->index])
            profile_add_sample(copier->to, threads[sample->thread->index],
                               profile_copy_stack(copier, sample->stack), &sample->weight);
    }
    for (size_t i = 0; i < part->branches.count; i++) {
        const struct profile_branch *branch = part->branches.items[i];

        if (threads[branch->thread->index])
            profile_add_branch(copier->to, threads[branch->thread->index],
                               profile_copy_location(copier, branch->from),
                               profile_copy_location(copier, branch->to), &branch->outcomes);
    }
    for (size_t i = 0; i < part->sleeps.count; i++)
        merge_sleep(copier, *part->sleeps.items[i], threads[part->sleeps.items[i]->thread->index]);
    for (size_t i = 0; i < part->gaps.count; i++)
        profile_add_gap(copier->to, part->gaps.items[i]->pid, part->gaps.items[i]->cause);
    for (size_t i = 0; i < part->ranges.count; i++) {
        const struct profile_range *range = part->ranges.items[i];

        if (threads[range->thread->index])
            profile_add_range(copier->to, threads[range->thread->index],
                              profile_copy_location(copier, range->start),
                              profile_copy_location(copier, range->end), range->count);
    }
}

bool profile_copy_merge(struct profile_copy *copier, const struct profile *part,
                        profile_filter filter, void *context)
{
    struct profile *sum = copier->to;

    if (!part)
        return true;
    if (!sum->setup.event[0])
        sum->setup = part->setup;
    if (!profile_setup_same_events(&sum->setup, &part->setup))
        return false;
    sum->setup.stacks |= part->setup.stacks;
    sum->setup.sleeps |= part->setup.sleeps;
    sum->setup.unwound &= part->setup.unwound;
    sum->setup.branches |= part->setup.branches;
    sum->setup.some_branches |= part->setup.some_branches;

    const struct profile_thread **threads = memory_new(part->threads.count, sizeof(*threads));

    for (size_t i = 0; i < part->threads.count; i++)
        if (!filter || filter(&part->threads.items[i]->who, context))
            threads[i] = profile_add_thread(sum, &part->threads.items[i]->who);
    merge_tables(copier, part, threads);
    profile_losses_add(&sum->lost, &part->lost);
    free(threads);
    return true;
}

bool profile_merge(struct profile *sum, const struct profile *part, profile_filter filter,
                   void *context)
{
    struct profile_copy *copier = profile_copy_new(sum);
    bool merged = profile_copy_merge(copier, part, filter, context);

    profile_copy_free(copier);
    return merged;
}
