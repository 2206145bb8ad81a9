#include "collect/sample/tables.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/memory.h"
#include "collect/from_kernel.h"

/* In samples that all differ. The CPUs share MACHINE_SAMPLES, but each has a quarter of a second's.
 */
#define MACHINE_SAMPLES 32768
#define MAX_CPU_SAMPLES 4096 /* Linux 5.10 takes no map value over 4 MiB */
#define MIN_CPU_SAMPLES 256
#define USUAL_FRAMES 48
#define EDGES_PER_SAMPLE 8
#define SLOTS_PER_ENTRY 4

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

static struct table_shape shape_for(size_t entries, size_t entry_size)
{
    struct table_shape shape = {.slots = 2, .bytes = entries * entry_size};

    while (shape.slots < entries * SLOTS_PER_ENTRY)
        shape.slots *= 2;
    return shape;
}

void sample_tables_shape(struct sample_options *options, unsigned cpu_count, uint64_t hz)
{
    size_t samples = MAX(MAX(MACHINE_SAMPLES / cpu_count, hz / 4), MIN_CPU_SAMPLES);

    samples = MIN(samples, MAX_CPU_SAMPLES);
    options->samples = shape_for(samples, SAMPLE_ENTRY_SIZE(options->stacks ? USUAL_FRAMES : 1));
    options->edges =
        shape_for(options->branches ? samples * EDGES_PER_SAMPLE : 1, sizeof(struct edge_entry));
}

static struct mapped_array array_size(struct bpf_object *object, const char *name, size_t count,
                                      size_t stride)
{
    struct mapped_array array = {bpf_object__find_map_by_name(object, name), NULL, stride, count};

    bpf_map__set_value_size(array.map, stride);
    bpf_map__set_max_entries(array.map, count);
    return array;
}

void sample_tables_size(struct sample_tables *tables, struct bpf_object *object,
                        const struct sample_options *options, unsigned cpu_count,
                        unsigned cpu_limit)
{
    tables->options = *options;
    tables->cpus = array_size(object, "sample_cpus", cpu_limit, sizeof(struct sample_cpu));
    tables->samples = array_size(object, "sample_tables", 2 * cpu_count,
                                 TABLE_LOG_START(options->samples) + options->samples.bytes +
                                     SAMPLE_ENTRY_SIZE(SAMPLE_FRAMES));
    tables->edges = array_size(object, "edge_tables", 2 * cpu_count,
                               TABLE_LOG_START(options->edges) + options->edges.bytes);
}

static bool array_map(struct mapped_array *array)
{
    void *memory = mmap(NULL, array->count * array->stride, PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(array->map), 0);

    array->memory = memory == MAP_FAILED ? NULL : memory;
    return array->memory;
}

static void array_unmap(struct mapped_array *array)
{
    if (array->memory)
        munmap(array->memory, array->count * array->stride);
}

static void *array_at(const struct mapped_array *array, size_t index)
{
    return array->memory + index * array->stride;
}

int sample_tables_open(struct sample_tables *tables, struct sample_state *state,
                       struct failure *failure)
{
    tables->state = state;
    if (array_map(&tables->cpus) && array_map(&tables->samples) && array_map(&tables->edges))
        return 0;
    return fail(failure, errno, "can't map the tables of samples: %s", strerror(errno));
}

void sample_tables_close(struct sample_tables *tables)
{
    array_unmap(&tables->cpus);
    array_unmap(&tables->samples);
    array_unmap(&tables->edges);
    while (tables->added_count)
        free(tables->added[--tables->added_count]);
    free(tables->added);
}

void sample_tables_assign(struct sample_tables *tables, const struct cpuset *cpus)
{
    for (size_t i = 0; i < tables->cpus.count && tables->numbered < tables->samples.count / 2;
         i++) {
        struct sample_cpu *cpu = array_at(&tables->cpus, i);

        if (!cpu->number && cpuset_has(cpus, i))
            cpu->number = ++tables->numbered;
    }
}

void sample_tables_add(struct sample_tables *tables, const struct sample_value *sample)
{
    size_t size = SAMPLE_VALUE_SIZE(sample->depth);

    *memory_append(tables->added, tables->added_count, tables->added_capacity) =
        memcpy(memory_new(1, size), sample, size);
}

bool sample_tables_crowded(const struct sample_tables *tables)
{
    return tables->state->crowded[tables->state->side] || tables->added_count > MACHINE_SAMPLES / 2;
}

void sample_tables_switch(struct sample_tables *tables)
{
    __sync_synchronize();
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
    struct identity who = identity_from_kernel(task);

    key.thread = profile_add_thread(out->profile, &who);
    *slot = memory_new(1, sizeof(key));
    **slot = key;
    return *slot;
}

static void take_sample(struct reading_out *out, const struct sample_value *sample)
{
    struct profile_weight weight = {.cycles = sample->cycles, .instructions = sample->instructions};
    struct address_space *space =
        address_spaces_secure(out->spaces, sample->who.pid, sample->first_ns);
    const struct profile_thread *thread = thread_of(out, sample)->thread;

    if (!sample->depth) {
        out->profile->lost.filtered += sample->samples;
        return;
    }
    profile_weight_set(&weight, &out->profile->setup, sample->event % PROFILE_MAX_EVENTS,
                       (struct event_weight){sample->samples, sample->period});
    profile_add_sample(out->profile, thread,
                       symbolizer_stack(out->symbolizer, space, sample->frames, sample->depth,
                                        sample->kernel_depth, ending_from_kernel(sample->end),
                                        sample->first_ns),
                       &weight);
}

static void take_edge(struct reading_out *out, const struct edge_key *ends,
                      const struct edge_value *edge)
{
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

/* Clears the table's index, and returns its log. */
static const char *take_log(const struct mapped_array *array, size_t place,
                            struct table_shape shape)
{
    char *table = array_at(array, place);

    memset(table, 0, TABLE_LOG_START(shape));
    return table + TABLE_LOG_START(shape);
}

static void empty_cpu(struct sample_tables *tables, struct sample_cpu *cpu, int side,
                      struct reading_out *out)
{
    struct sample_side *fill = &cpu->sides[side];
    size_t place = (cpu->number - 1) * 2 + side;

    if (!fill->samples)
        return;
    const char *samples = take_log(&tables->samples, place, tables->options.samples);
    const struct edge_entry *edges =
        (const void *)take_log(&tables->edges, place, tables->options.edges);

    for (size_t at = 0; at < fill->samples;) {
        const struct sample_value *sample =
            (const void *)(samples + at + sizeof(struct sample_key));

        take_sample(out, sample);
        at += SAMPLE_ENTRY_SIZE(sample->depth);
    }
    for (size_t i = 0; i < fill->edges / sizeof(*edges); i++)
        take_edge(out, &edges[i].key, &edges[i].value);
    *fill = (struct sample_side){0};
}

static struct sample_losses sum_losses(const struct sample_tables *tables)
{
    __u64 sums[sizeof(struct sample_losses) / sizeof(__u64)] = {0};
    struct sample_losses total;

    for (size_t i = 0; i < tables->cpus.count; i++) {
        const struct sample_cpu *cpu = array_at(&tables->cpus, i);

        for (size_t kind = 0; kind < ARRAY_SIZE(sums); kind++)
            sums[kind] += ((const volatile __u64 *)&cpu->lost)[kind];
    }
    memcpy(&total, sums, sizeof(total));
    return total;
}

static void move_losses(struct sample_tables *tables, struct profile_losses *lost)
{
    struct sample_losses now = sum_losses(tables), *before = &tables->counted;

    lost->samples += now.samples - before->samples;
    lost->stacks += now.stacks - before->stacks;
    lost->branches += now.branches - before->branches;
    lost->incomplete += now.incomplete - before->incomplete;
    lost->wrong_path += now.wrong_path - before->wrong_path;
    lost->filtered += now.filtered - before->filtered;
    lost->bad_ranges += now.bad_ranges - before->bad_ranges;
    *before = now;
}

void sample_tables_empty(struct sample_tables *tables, struct profile *profile,
                         struct address_spaces *spaces, struct symbolizer *symbolizer)
{
    int side = !tables->state->side;
    struct reading_out out = {
        .profile = profile,
        .spaces = spaces,
        .symbolizer = symbolizer,
        .threads = htab_create_alloc(64, thread_hash, thread_equal, free, memory_new, free),
    };

    symbolizer_start(symbolizer, profile);
    for (size_t i = 0; i < tables->cpus.count; i++)
        empty_cpu(tables, array_at(&tables->cpus, i), side, &out);
    for (size_t i = 0; i < tables->added_count; i++) {
        take_sample(&out, tables->added[i]);
        free(tables->added[i]);
    }
    tables->added_count = 0;
    tables->state->crowded[side] = false;
    move_losses(tables, &profile->lost);
    htab_delete(out.threads);
}
