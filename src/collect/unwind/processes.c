#include "collect/unwind/processes.h"

#include <bpf/bpf.h>
#include <libiberty/hashtab.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"

#define IDLE_NS (60 * NS_PER_S)
#define QUIET_NS (50 * NS_PER_MS)

struct known_process {
    struct unwind_process shared; /* first, as it starts with the key */
    struct stored_table *tables[UNWIND_MAPPINGS];
    struct unwind_processes *owner;
    int pid;
    bool changed, reviewed;
    uint64_t used_ns;
};

struct unwind_processes {
    struct table_store *store;
    int map_fd;
    size_t capacity;
    htab_t table;
};

static hashval_t key_hash(const void *key)
{
    return ((const struct unwind_key *)key)->process_id >> 1;
}

static int key_equal(const void *a, const void *b)
{
    return !memcmp(a, b, sizeof(struct unwind_key));
}

struct unwind_processes *unwind_processes_new(struct table_store *store, int map_fd,
                                              size_t capacity)
{
    struct unwind_processes *processes = memory_new(1, sizeof(*processes));

    *processes = (struct unwind_processes){
        store, map_fd, capacity,
        htab_create_alloc(64, key_hash, key_equal, free, memory_new, free)};
    return processes;
}

void unwind_processes_free(struct unwind_processes *processes)
{
    if (!processes)
        return;
    htab_delete(processes->table);
    free(processes);
}

/* Takes out the mappings that overlap a range. Returns the place that they leave. */
static size_t remove_range(struct known_process *process, uint64_t start, uint64_t end)
{
    struct unwind_mapping *mappings = process->shared.mappings;
    size_t kept = 0, place = 0;

    for (size_t i = 0; i < process->shared.count; i++) {
        place += mappings[i].end <= start;
        if (mappings[i].end <= start || mappings[i].start >= end) {
            mappings[kept] = mappings[i];
            process->tables[kept++] = process->tables[i];
        } else if (process->tables[i]) {
            process->tables[i]->users--;
        }
    }
    process->shared.count = kept;
    process->changed = true;
    return place;
}

static void forget(struct known_process *process)
{
    bpf_map_delete_elem(process->owner->map_fd, &process->shared.key);
    remove_range(process, 0, UINT64_MAX);
    htab_remove_elt(process->owner->table, process);
}

static int keep_older(void **slot, void *context)
{
    struct known_process *process = *slot, **oldest = context;

    if (!*oldest || process->used_ns < (*oldest)->used_ns)
        *oldest = process;
    return 1;
}

struct known_process *unwind_processes_get(struct unwind_processes *processes,
                                           struct unwind_key key, int pid)
{
    struct known_process *process = htab_find(processes->table, &key), *oldest = NULL;

    if (!process) {
        if (htab_elements(processes->table) == processes->capacity)
            htab_traverse_noresize(processes->table, keep_older, &oldest);
        if (oldest)
            forget(oldest);
        process = memory_new(1, sizeof(*process));
        process->shared.key = key;
        process->owner = processes;
        process->pid = pid;
        *htab_find_slot(processes->table, &key, INSERT) = process;
    }
    process->used_ns = duration_now(CLOCK_MONOTONIC);
    return process;
}

/* What was added to the linker's addresses. False if the mapping has none of the file's code. */
static bool find_bias(const struct binary *binary, const struct mapping *mapping, uint64_t *bias)
{
    size_t count;
    const struct segment *segments = binary_segments(binary, &count);

    for (const struct segment *segment = segments; segment < segments + count; segment++) {
        *bias = mapping->start - mapping->offset + segment->offset - segment->address;
        if (segment->executable && segment->offset + segment->size > mapping->offset &&
            segment->offset < mapping->offset + (mapping->end - mapping->start))
            return true;
    }
    return false;
}

static struct code_range describe(struct table_store *store, struct address_space *space,
                                  const struct mapping *found)
{
    struct mapping mapping = *found;
    struct code_range range = {{.start = mapping.start, .end = mapping.end, .table = TABLE_NONE},
                               NULL};
    const struct binary *binary = mapping.file ? address_space_binary(space, &mapping) : NULL;
    uint64_t bias;

    if (!binary || !find_bias(binary, &mapping, &bias))
        return range;
    range.stored = table_store_get(store, binary);
    range.mapping.table = range.stored->number;
    range.mapping.serial = range.stored->serial;
    range.mapping.base = range.stored->table.base + bias;
    range.mapping.check = range.stored->table.check;
    range.mapping.check_address =
        range.stored->table.check_address ? range.stored->table.check_address + bias : 0;
    return range;
}

struct code_range known_process_learn(struct known_process *process, struct address_space *space,
                                      const struct mapping *mapping)
{
    struct code_range range = describe(process->owner->store, space, mapping);
    struct unwind_process *shared = &process->shared;

    for (size_t i = 0; i < shared->count; i++)
        if (!memcmp(&shared->mappings[i], &range.mapping, sizeof(range.mapping)))
            return range;
    /* Those that still matter will be learnt again. */
    if (shared->count == UNWIND_MAPPINGS)
        remove_range(process, 0, UINT64_MAX);
    size_t place = remove_range(process, range.mapping.start, range.mapping.end);

    for (size_t i = shared->count++; i > place; i--) {
        shared->mappings[i] = shared->mappings[i - 1];
        process->tables[i] = process->tables[i - 1];
    }
    shared->mappings[place] = range.mapping;
    process->tables[place] = range.stored;
    if (range.stored)
        range.stored->users++;
    return range;
}

void known_process_quieten(struct known_process *process, uint64_t time)
{
    process->shared.quiet_until = time + QUIET_NS;
    process->changed = true;
}

/* On failure, the process's samples go on coming as copies. */
void known_process_publish(struct known_process *process)
{
    if (process->changed)
        process->changed = bpf_map_update_elem(process->owner->map_fd, &process->shared.key,
                                               &process->shared, BPF_ANY) != 0;
}

void unwind_processes_review(struct unwind_processes *processes, struct unwind_key key,
                             struct address_space *space, uint64_t time)
{
    struct known_process *process = htab_find(processes->table, &key);

    if (!process || process->reviewed)
        return;
    process->reviewed = true;
    process->used_ns = duration_now(CLOCK_MONOTONIC);
    for (size_t i = process->shared.count; i--;) {
        const struct unwind_mapping *given = &process->shared.mappings[i];
        const struct mapping *mapping = address_space_find(space, given->start, time);
        struct code_range range = {0};

        if (mapping)
            range = describe(processes->store, space, mapping);
        if (memcmp(given, &range.mapping, sizeof(*given)) != 0)
            remove_range(process, given->start, given->end);
    }
    known_process_publish(process);
}

static int expire_process(void **slot, void *now)
{
    struct known_process *process = *slot;

    if (*(uint64_t *)now - process->used_ns > IDLE_NS || (kill(process->pid, 0) && errno == ESRCH))
        forget(process);
    else
        process->reviewed = false;
    return 1;
}

void unwind_processes_expire(struct unwind_processes *processes)
{
    htab_traverse_noresize(processes->table, expire_process,
                           &(uint64_t){duration_now(CLOCK_MONOTONIC)});
}
