#include "collect/sample/tables.h"

#include <bpf/bpf.h>
#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Samples on our own CPU are skipped during each call, so it is kept short. */
#define BATCH 128

struct reading_out {
    struct profile *profile;
    struct address_spaces *spaces;
    struct symbolizer *symbolizer;
    htab_t threads; /* an edge has only an id; its thread's samples have the rest */
};

struct sampled_thread {
    uint64_t id;
    uint32_t image;
    const struct profile_thread *thread;
};

typedef void (*entry_taker)(struct reading_out *out, const void *key, const void *value);

void sample_tables_size(struct sample_tables *tables, struct bpf_object *object,
                        const struct sample_options *options)
{
    for (int side = 0; side < 2; side++) {
        tables->samples[side] =
            bpf_object__find_map_by_name(object, side ? "samples_1" : "samples_0");
        tables->edges[side] = bpf_object__find_map_by_name(object, side ? "edges_1" : "edges_0");
        bpf_map__set_value_size(tables->samples[side],
                                SAMPLE_VALUE_SIZE(options->stacks ? SAMPLE_FRAMES : 1));
        bpf_map__set_max_entries(tables->samples[side], options->sample_capacity);
        bpf_map__set_max_entries(tables->edges[side], options->edge_capacity);
    }
}

bool sample_tables_crowded(const struct sample_tables *tables)
{
    return tables->state->sides[tables->state->side].crowded;
}

void sample_tables_switch(struct sample_tables *tables)
{
    tables->state->side ^= 1;
    __sync_synchronize();
}

static hashval_t thread_hash(const void *thread)
{
    return ((const struct sampled_thread *)thread)->id;
}

static int thread_equal(const void *left, const void *right)
{
    const struct sampled_thread *a = left, *b = right;

    return a->id == b->id && a->image == b->image;
}

static const struct sampled_thread *thread_of(struct reading_out *out,
                                              const struct sample_value *sample)
{
    const struct task_identity *task = &sample->who;
    struct sampled_thread key = {.id = task->thread_id, .image = task->image};
    struct sampled_thread **slot =
        (struct sampled_thread **)htab_find_slot(out->threads, &key, INSERT);

    if (*slot)
        return *slot;
    struct identity who = {.thread_id = task->thread_id,
                           .process_id = task->process_id,
                           .image = task->image,
                           .pid = task->pid,
                           .tid = task->tid};

    memcpy(who.comm, task->comm, strnlen(task->comm, ROW_COMM_SIZE - 1));
    memcpy(who.process_comm, task->process_comm, strnlen(task->process_comm, ROW_COMM_SIZE - 1));
    key.thread = profile_add_thread(out->profile, &who);
    *slot = memory_new(1, sizeof(key));
    **slot = key;
    return *slot;
}

static void take_sample(struct reading_out *out, const void *key, const void *value)
{
    const struct sample_value *sample = value;
    struct profile_weight weight = {sample->samples, sample->period, sample->cycles,
                                    sample->instructions};
    struct address_space *space =
        address_spaces_secure(out->spaces, sample->who.pid, sample->first_ns);
    const struct profile_thread *thread = thread_of(out, sample)->thread;

    (void)key;
    if (!sample->depth) {
        out->profile->lost.filtered += sample->samples;
        return;
    }
    profile_add_sample(out->profile, thread,
                       symbolizer_stack(out->symbolizer, space, sample->frames, sample->depth,
                                        sample->kernel_depth, sample->first_ns),
                       &weight);
}

static void take_edge(struct reading_out *out, const void *key, const void *value)
{
    const struct edge_key *ends = key;
    const struct edge_value *edge = value;
    const struct sampled_thread *owner = htab_find(
        out->threads, &(struct sampled_thread){.id = ends->thread_id, .image = ends->image});

    if (!owner) {
        out->profile->lost.branches += edge->count;
        return;
    }
    struct address_space *space =
        address_spaces_secure(out->spaces, owner->thread->who.pid, edge->first_ns);
    const struct profile_location *from =
        symbolizer_locate(out->symbolizer, space, ends->from, edge->first_ns);
    const struct profile_location *to =
        symbolizer_locate(out->symbolizer, space, ends->to, edge->first_ns);
    struct profile_outcomes outcomes = {edge->count, edge->mispredicts, edge->predicted,
                                        edge->cycles, edge->timed};

    if (!ends->is_range)
        profile_add_branch(out->profile, owner->thread, from, to, &outcomes);
    else if (profile_is_range(from, to))
        profile_add_range(out->profile, owner->thread, from, to, edge->count);
    else
        out->profile->lost.bad_ranges += edge->count;
}

static int empty_map(const struct bpf_map *map, entry_taker take, struct reading_out *out)
{
    size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
    char *keys = memory_new(BATCH, key_size), *values = memory_new(BATCH, value_size);
    __u64 position = 0;
    int error = 0;

    while (!error) {
        __u32 count = BATCH;

        error = bpf_map_lookup_and_delete_batch(bpf_map__fd(map), &position, &position, keys,
                                                values, &count, NULL);
        for (size_t i = 0; (!error || error == -ENOENT) && i < count; i++)
            take(out, keys + i * key_size, values + i * value_size);
    }
    free(keys);
    free(values);
    return error == -ENOENT ? 0 : error;
}

static void move_losses(struct sample_tables *tables, struct profile_losses *lost)
{
    struct sample_losses now = tables->state->lost, *before = &tables->counted;

    lost->samples += now.samples - before->samples;
    lost->stacks += now.stacks - before->stacks;
    lost->branches += now.branches - before->branches;
    lost->incomplete += now.incomplete - before->incomplete;
    lost->wrong_path += now.wrong_path - before->wrong_path;
    lost->filtered += now.filtered - before->filtered;
    lost->bad_ranges += now.bad_ranges - before->bad_ranges;
    *before = now;
}

int sample_tables_empty(struct sample_tables *tables, struct profile *profile,
                        struct address_spaces *spaces, struct symbolizer *symbolizer,
                        struct failure *failure)
{
    int side = !tables->state->side;
    volatile struct sample_side *fill = &tables->state->sides[side];
    struct reading_out out = {
        .profile = profile,
        .spaces = spaces,
        .symbolizer = symbolizer,
        .threads = htab_create_alloc(64, thread_hash, thread_equal, free, memory_new, free),
    };

    symbolizer_start(symbolizer, profile);
    int error = fill->samples ? empty_map(tables->samples[side], take_sample, &out) : 0;

    if (!error && fill->edges)
        error = empty_map(tables->edges[side], take_edge, &out);
    *fill = (struct sample_side){0};
    move_losses(tables, &profile->lost);
    htab_delete(out.threads);
    return error ? fail(failure, -error, "can't read the samples: %s", strerror(-error)) : 0;
}
