#include "collect/unwind/unwinder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/memory.h"
#include "collect/unwind/copy_walk.h"
#include "collect/unwind/processes.h"

#define MAP_PREFIX "unwind_"
#define BASE_PROCESSES 512
#define PROCESSES_PER_CPU 8
/* The ring has to hold the copies that come while the loader makes a table or reads symbols. */
#define MIN_RING_BYTES (8 << 20)
#define MAX_RING_BYTES (64 << 20)
#define RING_BYTES_PER_CPU (1 << 20)

struct unwinder {
    const struct frame_machine *machine;
    struct address_spaces *spaces;
    struct table_store *store;
    struct unwind_processes *processes;
    struct sample_value *finished;
};

/* One copy's. */
struct search {
    struct known_process *process;
    struct address_space *space;
    uint64_t time;
    bool counted; /* the table that the kernel lacked */
};

static struct bpf_map *map_named(const struct bpf_object *object, const char *name)
{
    return bpf_object__find_map_by_name(object, name);
}

void unwinder_size(struct bpf_object *object, unsigned cpu_count)
{
    uint64_t ring_bytes = MIN_RING_BYTES;
    struct bpf_map *map;

    bpf_object__for_each_map(map, object)
        if (!strncmp(bpf_map__name(map), MAP_PREFIX, strlen(MAP_PREFIX)))
            bpf_map__set_autocreate(map, cpu_count);
    while (ring_bytes < MAX_RING_BYTES && ring_bytes < (uint64_t)cpu_count * RING_BYTES_PER_CPU)
        ring_bytes *= 2;
    bpf_map__set_max_entries(map_named(object, "unwind_copies"), ring_bytes);
    bpf_map__set_max_entries(map_named(object, "unwind_drafts"), cpu_count);
    bpf_map__set_max_entries(map_named(object, "unwind_processes"),
                             BASE_PROCESSES + cpu_count * PROCESSES_PER_CPU);
}

struct unwinder *unwinder_new(const struct bpf_object *object, const struct frame_machine *machine,
                              struct address_spaces *spaces, uint64_t max_bytes)
{
    struct unwinder *unwinder = memory_new(1, sizeof(*unwinder));
    const struct bpf_map *processes = map_named(object, "unwind_processes");

    unwinder->machine = machine;
    unwinder->spaces = spaces;
    unwinder->store =
        table_store_new(machine, bpf_map__fd(map_named(object, "unwind_tables")), max_bytes);
    unwinder->processes = unwind_processes_new(unwinder->store, bpf_map__fd(processes),
                                               bpf_map__max_entries(processes));
    unwinder->finished = memory_new(1, SAMPLE_VALUE_SIZE(SAMPLE_FRAMES));
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    unwind_processes_free(unwinder->processes);
    table_store_free(unwinder->store);
    free(unwinder->finished);
    free(unwinder);
}

static bool find_code(void *context, uint64_t address, bool must_exist,
                      struct unwind_mapping *mapping, const uint32_t **table)
{
    struct search *search = context;
    const struct mapping *found =
        must_exist ? address_space_find_code(search->space, address, search->time)
                   : address_space_find(search->space, address, search->time);

    if (!found) {
        known_process_quieten(search->process, search->time);
        return false;
    }
    struct code_range range = known_process_learn(search->process, search->space, found);

    *mapping = range.mapping;
    *table = range.stored ? range.stored->table.words : NULL;
    if (*table && !range.stored->published && !search->counted) {
        range.stored->demand++;
        search->counted = true;
    }
    return true;
}

const struct sample_value *unwinder_finish(struct unwinder *unwinder, const struct stack_copy *copy)
{
    const struct sample_value *sample = (const struct sample_value *)copy->sample;
    const struct task_identity *who = &sample->who;
    struct search search = {
        .process = unwind_processes_get(unwinder->processes,
                                        (struct unwind_key){who->process_id, who->image}, who->pid),
        .space = address_spaces_secure(unwinder->spaces, who->pid, sample->first_ns),
        .time = sample->first_ns,
    };

    copy_walk(copy, &unwinder->machine->walk, find_code, &search, unwinder->finished);
    known_process_publish(search.process);
    return unwinder->finished;
}

const struct sample_value *unwinder_walk_sleeper(struct unwinder *unwinder,
                                                 const struct sample_value *head,
                                                 const struct unwind_walk *walk)
{
    struct stack_copy *copy = memory_new(1, sizeof(*copy));

    memcpy(copy->sample, head, sizeof(*head));
    copy->walk = *walk;
    copy->sampled = walk->pc;
    copy->address = (walk->sp - RED_ZONE) & -(uint64_t)COPY_PAGE;
    copy->pages = COPY_PAGES;
    /* It stops at the first page that isn't mapped. */
    ssize_t size = process_vm_readv(
        head->who.tid, &(struct iovec){copy->bytes, sizeof(copy->bytes)}, 1,
        &(struct iovec){(void *)(uintptr_t)copy->address, sizeof(copy->bytes)}, 1, 0);

    copy->readable = size > 0 ? (1ULL << size / COPY_PAGE) - 1 : 0;
    unwinder_finish(unwinder, copy);
    free(copy);
    return unwinder->finished;
}

void unwinder_publish(struct unwinder *unwinder)
{
    table_store_publish(unwinder->store);
}

void unwinder_review(struct unwinder *unwinder, const struct profile *profile, uint64_t time)
{
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct identity *who = &profile->threads.items[i]->who;

        unwind_processes_review(unwinder->processes,
                                (struct unwind_key){who->process_id, who->image},
                                address_spaces_secure(unwinder->spaces, who->pid, time), time);
    }
    unwind_processes_expire(unwinder->processes);
    table_store_expire(unwinder->store);
}
