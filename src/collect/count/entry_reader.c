#include "collect/count/entry_reader.h"

#include <bpf/bpf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

#define RECORD_HEADER_SIZE 8

struct entry_reader {
    const struct programs *programs;
    struct cgroup_paths *paths;
    struct command_lines *command_lines;
    struct ring_buffer *ring;
    /* Both may hold two intervals, as the next begins before the last is collected. */
    struct ran_record *announced;
    size_t announced_count, announced_capacity;
    struct entry_list shipped;
    size_t sorted_count; /* of `shipped`, by serial */
    bool marked;
    uint64_t ring_position;
};

static void entry_list_add(struct entry_list *list, struct task_entry *entry)
{
    list->entries = memory_grow(list->entries, list->count, &list->capacity, sizeof(entry));
    list->entries[list->count++] = entry;
}

static int take_record(void *context, void *data, size_t size)
{
    struct entry_reader *reader = context;
    const struct ran_record *ran = data;

    reader->ring_position += RECORD_HEADER_SIZE + roundup(size, RECORD_HEADER_SIZE);
    if (ran->type == RECORD_MARK) {
        reader->marked = true;
    } else if (ran->type == RECORD_CGROUP) {
        cgroup_paths_add(reader->paths, data);
    } else if (ran->type == RECORD_COMMAND) {
        command_lines_add(reader->command_lines, data);
    } else if (ran->interval <= reader->programs->control->collected) {
        return 0; /* shipped just after it was looked up */
    } else if (ran->type == RECORD_ENTRY) {
        entry_list_add(&reader->shipped, memcpy(memory_new(1, size), data, size));
    } else {
        reader->announced = memory_grow(reader->announced, reader->announced_count,
                                        &reader->announced_capacity, sizeof(*ran));
        reader->announced[reader->announced_count++] = *ran;
    }
    return 0;
}

int entry_reader_open(struct entry_reader **out, const struct programs *programs,
                      struct cgroup_paths *paths, struct command_lines *command_lines,
                      struct failure *failure)
{
    struct entry_reader *reader = memory_new(1, sizeof(*reader));

    reader->programs = programs;
    reader->paths = paths;
    reader->command_lines = command_lines;
    reader->ring = ring_buffer__new(programs->ring_map, take_record, reader, NULL);
    if (!reader->ring) {
        int error = fail(failure, errno, "can't map the ring buffer: %s", strerror(errno));

        entry_reader_close(reader);
        return error;
    }
    *out = reader;
    return 0;
}

void entry_reader_close(struct entry_reader *reader)
{
    if (!reader)
        return;
    ring_buffer__free(reader->ring);
    for (size_t i = 0; i < reader->shipped.count; i++)
        free(reader->shipped.entries[i]);
    free(reader->shipped.entries);
    free(reader->announced);
    free(reader);
}

void entry_reader_drain(struct entry_reader *reader)
{
    ring_buffer__consume(reader->ring);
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

/* libbpf and the kernel keep positions in a long, and most versions stop for good when it wraps. */
static bool ring_is_spent(const struct entry_reader *reader)
{
    return reader->ring_position + 2ULL * reader->programs->setup.ring_size > ULONG_MAX;
}

/* A record that another CPU is still writing hides those after it, hence the mark. */
static int drain_all_so_far(struct entry_reader *reader)
{
    int full;

    reader->marked = false;
    while ((full = programs_mark_ring(reader->programs)) > 0 && !ring_is_spent(reader))
        entry_reader_drain(reader);
    while (!full && !reader->marked && !ring_is_spent(reader))
        entry_reader_drain(reader);
    if (reader->shipped.count > reader->sorted_count)
        qsort(reader->shipped.entries, reader->shipped.count, sizeof(struct task_entry *),
              by_entry_serial);
    reader->sorted_count = reader->shipped.count;
    return ring_is_spent(reader) ? -EOVERFLOW : full;
}

static bool was_shipped(const struct entry_reader *reader, uint64_t serial)
{
    struct task_entry wanted = {.ran.serial = serial}, *key = &wanted;

    return reader->sorted_count && bsearch(&key, reader->shipped.entries, reader->sorted_count,
                                           sizeof(key), by_entry_serial);
}

/* Returns NULL if the entry has gone, or begun again. */
static struct task_entry *copy_entry(const struct programs *programs, const struct ran_record *ran)
{
    struct task_entry *entry = memory_new(1, programs->setup.entry_size);

    programs_settle(programs, ran);
    if (!bpf_map_lookup_elem(programs->entries_map, &ran->task, entry) &&
        entry->ran.serial == ran->serial)
        return entry;
    free(entry);
    return NULL;
}

static void look_up(struct entry_reader *reader, const struct ran_record *ran,
                    struct entry_list *found)
{
    const struct programs *programs = reader->programs;
    uint32_t waits = __atomic_load_n(&programs->control->waits, __ATOMIC_ACQUIRE);
    struct task_entry *entry = was_shipped(reader, ran->serial) ? NULL : copy_entry(programs, ran);
    struct task_entry *newer;

    programs_store(&programs->control->collected_serial[ran->interval & 1], ran->serial);
    if (!entry)
        return;
    /* An entry that waits is charged in place up to that store, and we may have been preempted. */
    if (waits != __atomic_load_n(&programs->control->waits, __ATOMIC_SEQ_CST) &&
        (newer = copy_entry(programs, ran))) {
        free(entry);
        entry = newer;
    }
    if (entry->dead && !bpf_map_delete_elem(programs->entries_map, &ran->task))
        __atomic_store_n(&programs->control->table_is_full, false, __ATOMIC_RELAXED);
    entry_list_add(found, entry);
}

/* In order of serial, so that one number tells the programs which entries they may change. */
static void look_up_announced(struct entry_reader *reader, uint32_t interval,
                              struct entry_list *found)
{
    size_t kept = 0;

    if (reader->announced_count)
        qsort(reader->announced, reader->announced_count, sizeof(struct ran_record), by_serial);
    for (size_t i = 0; i < reader->announced_count; i++) {
        const struct ran_record *ran = &reader->announced[i];

        if (ran->interval > interval)
            reader->announced[kept++] = *ran;
        else
            look_up(reader, ran, found);
    }
    reader->announced_count = kept;
}

/* An entry is shipped before it changes, so a copy that was torn always has a shipped twin. */
static void prefer_shipped(struct entry_reader *reader, uint32_t interval, struct entry_list *found)
{
    size_t kept = 0;

    for (size_t i = 0; i < found->count; i++) {
        if (was_shipped(reader, found->entries[i]->ran.serial))
            free(found->entries[i]);
        else
            found->entries[kept++] = found->entries[i];
    }
    found->count = kept;

    kept = 0;
    for (size_t i = 0; i < reader->shipped.count; i++) {
        struct task_entry *entry = reader->shipped.entries[i];

        if (entry->ran.interval > interval)
            reader->shipped.entries[kept++] = entry;
        else
            entry_list_add(found, entry);
    }
    reader->shipped.count = reader->sorted_count = kept;
}

int entry_reader_collect(struct entry_reader *reader, uint32_t interval, struct entry_list *ran,
                         struct failure *failure)
{
    int error = drain_all_so_far(reader);

    *ran = (struct entry_list){0};
    if (!error) {
        look_up_announced(reader, interval, ran);
        error = drain_all_so_far(reader);
        prefer_shipped(reader, interval, ran);
    }
    __atomic_store_n(&reader->programs->control->collected, interval, __ATOMIC_SEQ_CST);
    programs_store(&reader->programs->control->collected_serial[interval & 1], 0);
    if (error == -EOVERFLOW)
        return fail_with(failure, EOVERFLOW, REASON_OTHER, "start bpfpmu again",
                         "on a 32-bit machine one run can read only 4 GiB from the kernel's ring");
    return error ? fail(failure, -error, "can't read the ring buffer: %s", strerror(-error)) : 0;
}
