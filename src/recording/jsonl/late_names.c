#include "recording/jsonl/late_names.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "recording/jsonl/profile_dictionary.h"
#include "recording/jsonl/value.h"

struct entry {
    uint64_t pid, address;
    size_t interval;
    uint64_t since;
    const char *name;
};

struct late_names {
    struct entry *entries;
    size_t count, capacity;
    htab_t strings;
};

static int by_place(const void *left, const void *right)
{
    const struct profile_late_name *a = *(void *const *)left, *b = *(void *const *)right;

    return ORDER(a->pid, b->pid) ?: ORDER(a->since, b->since) ?: ORDER(a->address, b->address);
}

/* Returns how many of them went into the line. */
static size_t write_line(const struct profile_late_name **names, size_t count, FILE *out)
{
    json_t *runs = memory_check(json_array()), *run = NULL;
    size_t taken = 0, name_bytes = 0;

    for (; taken < count && taken < PROFILE_LINE_ENTRIES && name_bytes < PROFILE_LINE_NAME_BYTES &&
           names[taken]->pid == names[0]->pid && names[taken]->since == names[0]->since;
         taken++) {
        const struct profile_late_name *name = names[taken],
                                       *last = taken ? names[taken - 1] : NULL;

        if (!last || last->name != name->name) {
            run = memory_check(json_pack("[s]", name->name));
            json_array_append_new(runs, run);
            name_bytes += strlen(name->name);
        }
        profile_line_append(run, (int64_t)(name->address - (last ? last->address : 0)));
    }
    jsonl_write(
        out, memory_check(json_pack("{ss si so so}", "type", LATE_NAMES_TYPE, "pid", names[0]->pid,
                                    "since", jsonl_time(names[0]->since), "runs", runs)));
    return taken;
}

void late_names_write(const struct profile *profile, FILE *out)
{
    size_t count = profile->late_names.count;
    const struct profile_late_name **sorted = memory_new(count, sizeof(*sorted));

    for (size_t i = 0; i < count; i++)
        sorted[i] = profile->late_names.items[i];
    qsort(sorted, count, sizeof(*sorted), by_place);
    for (size_t done = 0; done < count;)
        done += write_line(sorted + done, count - done, out);
    free(sorted);
}

static bool read_run(struct late_names *names, const struct node *run, struct entry *entry)
{
    entry->name = text_pool_keep(names->strings, node_text(node_at(run, 0)));
    for (size_t i = 1; entry->name && i < node_length(run); i++) {
        if (!node_is_integer(node_at(run, i)))
            return false;
        entry->address += node_integer(node_at(run, i));
        *memory_append(names->entries, names->count, names->capacity) = *entry;
    }
    return entry->name;
}

int late_names_read(struct late_names **names, const struct node *line, size_t interval,
                    struct failure *failure)
{
    const struct node *runs = node_get(line, "runs");
    struct entry entry = {.interval = interval};
    bool good = node_is_array(runs) && jsonl_get_count(node_get(line, "pid"), &entry.pid) &&
                jsonl_get_time(node_get(line, "since"), &entry.since);

    if (!*names) {
        *names = memory_new(1, sizeof(**names));
        (*names)->strings = text_pool_new();
    }
    for (size_t i = 0; good && i < node_length(runs); i++)
        good = read_run(*names, node_at(runs, i), &entry);
    return good ? 0
                : fail(failure, EINVAL,
                       "a \"" LATE_NAMES_TYPE
                       "\" line needs a valid \"pid\", \"since\" and \"runs\"");
}

static int entry_order(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return ORDER(a->pid, b->pid) ?: ORDER(a->address, b->address) ?: ORDER(a->interval, b->interval);
}

void late_names_sort(struct late_names *names)
{
    if (names && names->count)
        qsort(names->entries, names->count, sizeof(struct entry), entry_order);
}

void late_names_free(struct late_names *names)
{
    if (!names)
        return;
    htab_delete(names->strings);
    free(names->entries);
    free(names);
}

const char *late_names_find(const struct late_names_reach *reach, int pid, uint64_t address)
{
    const struct late_names *names = reach->names;
    struct entry key = {.pid = pid, .address = address, .interval = reach->interval};
    size_t low = 0, high = names ? names->count : 0;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (entry_order(&names->entries[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct entry *next = names && low < names->count ? &names->entries[low] : NULL;

    /* An interval before `since` holds an earlier process with that PID. */
    return next && next->pid == key.pid && next->address == address && next->since <= reach->end
               ? next->name
               : NULL;
}
