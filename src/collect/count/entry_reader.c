#include "collect/count/entry_reader.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct harvest {
    const struct programs *programs;
    struct cgroup_paths *paths;
    struct ring_buffer *ring;
    /* Both may hold two epochs, as the next begins before the last is collected. */
    struct ran_record *announced;
    size_t announced_count, announced_capacity;
    struct entry_list shipped;
    size_t sorted_count; /* of `shipped`, by serial */
    bool marked;
};

static void entry_list_add(struct entry_list *list, struct task_entry *entry)
{
    list->entries = memory_grow(list->entries, list->count, &list->capacity, sizeof(entry));
    list->entries[list->count++] = entry;
}

static int take_record(void *context, void *data, size_t size)
{
    struct harvest *harvest = context;
    const struct ran_record *ran = data;

    if (ran->type == RECORD_MARK) {
        harvest->marked = true;
    } else if (ran->type == RECORD_CGROUP) {
        cgroup_paths_add(harvest->paths, data);
    } else if (ran->epoch <= harvest->programs->control->collected) {
        return 0; /* shipped just after it was looked up */
    } else if (ran->type == RECORD_ENTRY) {
        entry_list_add(&harvest->shipped, memcpy(memory_new(1, size), data, size));
    } else {
        harvest->announced = memory_grow(harvest->announced, harvest->announced_count,
                                         &harvest->announced_capacity, sizeof(*ran));
        harvest->announced[harvest->announced_count++] = *ran;
    }
    return 0;
}

int harvest_open(struct harvest **out, const struct programs *programs, struct cgroup_paths *paths,
                 struct failure *failure)
{
    struct harvest *harvest = memory_new(1, sizeof(*harvest));

    harvest->programs = programs;
    harvest->paths = paths;
    harvest->ring = ring_buffer__new(programs->ring_map, take_record, harvest, NULL);
    if (!harvest->ring) {
        int error = fail(failure, errno, "can't map the ring buffer: %s", strerror(errno));

        harvest_close(harvest);
        return error;
    }
    *out = harvest;
    return 0;
}

void harvest_close(struct harvest *harvest)
{
    if (!harvest)
        return;
    ring_buffer__free(harvest->ring);
    for (size_t i = 0; i < harvest->shipped.count; i++)
        free(harvest->shipped.entries[i]);
    free(harvest->shipped.entries);
    free(harvest->announced);
    free(harvest);
}

void harvest_drain(struct harvest *harvest)
{
    ring_buffer__consume(harvest->ring);
}

static int by_serial(const void *a, const void *b)
{
    uint64_t first = ((const struct ran_record *)a)->serial,
             second = ((const struct ran_record *)b)->serial;

    return (first > second) - (first < second);
}

static int by_entry_serial(const void *a, const void *b)
{
    return by_serial(&(*(struct task_entry *const *)a)->ran,
                     &(*(struct task_entry *const *)b)->ran);
}

/* A record that another CPU is still writing hides those after it, hence the mark. */
static int drain_all_so_far(struct harvest *harvest)
{
    int full;

    harvest->marked = false;
    while ((full = programs_mark_ring(harvest->programs)) > 0)
        harvest_drain(harvest);
    while (!full && !harvest->marked)
        harvest_drain(harvest);
    if (harvest->shipped.count > harvest->sorted_count)
        qsort(harvest->shipped.entries, harvest->shipped.count, sizeof(struct task_entry *),
              by_entry_serial);
    harvest->sorted_count = harvest->shipped.count;
    return full;
}

static bool was_shipped(const struct harvest *harvest, uint64_t serial)
{
    struct task_entry wanted = {.ran.serial = serial}, *key = &wanted;

    return harvest->sorted_count && bsearch(&key, harvest->shipped.entries, harvest->sorted_count,
                                            sizeof(key), by_entry_serial);
}

/* Returns NULL if the entry has gone, or begun again. */
static struct task_entry *copy_entry(const struct programs *programs, const struct ran_record *ran)
{
    struct task_entry *entry = memory_new(1, programs->setup.entry_size);

    if (!bpf_map_lookup_elem(programs->entries_map, &ran->task, entry) &&
        entry->ran.serial == ran->serial)
        return entry;
    free(entry);
    return NULL;
}

static void look_up(struct harvest *harvest, const struct ran_record *ran, struct entry_list *found)
{
    const struct programs *programs = harvest->programs;
    uint32_t waits = __atomic_load_n(&programs->control->waits, __ATOMIC_ACQUIRE);
    struct task_entry *entry = was_shipped(harvest, ran->serial) ? NULL : copy_entry(programs, ran);
    struct task_entry *newer;

    __atomic_store_n(&programs->control->collected_serial, ran->serial, __ATOMIC_SEQ_CST);
    if (!entry)
        return;
    /* An entry that waits is charged in place up to that store, and we may have been preempted. */
    if (waits != __atomic_load_n(&programs->control->waits, __ATOMIC_SEQ_CST) &&
        (newer = copy_entry(programs, ran))) {
        free(entry);
        entry = newer;
    }
    if (entry->dead)
        bpf_map_delete_elem(programs->entries_map, &ran->task);
    entry_list_add(found, entry);
}

/* In order of serial, so that one number tells the programs which entries they may change. */
static void look_up_announced(struct harvest *harvest, uint32_t epoch, struct entry_list *found)
{
    size_t kept = 0;

    if (harvest->announced_count)
        qsort(harvest->announced, harvest->announced_count, sizeof(struct ran_record), by_serial);
    for (size_t i = 0; i < harvest->announced_count; i++) {
        const struct ran_record *ran = &harvest->announced[i];

        if (ran->epoch > epoch)
            harvest->announced[kept++] = *ran;
        else
            look_up(harvest, ran, found);
    }
    harvest->announced_count = kept;
}

/* An entry is shipped before it changes, so a copy that was torn always has a shipped twin. */
static void prefer_shipped(struct harvest *harvest, uint32_t epoch, struct entry_list *found)
{
    size_t kept = 0;

    for (size_t i = 0; i < found->count; i++) {
        if (was_shipped(harvest, found->entries[i]->ran.serial))
            free(found->entries[i]);
        else
            found->entries[kept++] = found->entries[i];
    }
    found->count = kept;

    kept = 0;
    for (size_t i = 0; i < harvest->shipped.count; i++) {
        struct task_entry *entry = harvest->shipped.entries[i];

        if (entry->ran.epoch > epoch)
            harvest->shipped.entries[kept++] = entry;
        else
            entry_list_add(found, entry);
    }
    harvest->shipped.count = harvest->sorted_count = kept;
}

int harvest_collect(struct harvest *harvest, uint32_t epoch, struct entry_list *ran,
                    struct failure *failure)
{
    int error = drain_all_so_far(harvest);

    *ran = (struct entry_list){0};
    if (!error) {
        look_up_announced(harvest, epoch, ran);
        error = drain_all_so_far(harvest);
        prefer_shipped(harvest, epoch, ran);
    }
    __atomic_store_n(&harvest->programs->control->collected_serial, 0, __ATOMIC_SEQ_CST);
    __atomic_store_n(&harvest->programs->control->collected, epoch, __ATOMIC_SEQ_CST);
    return error ? fail(failure, -error, "can't read the ring buffer: %s", strerror(-error)) : 0;
}
