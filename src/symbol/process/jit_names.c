#include "symbol/process/jit_names.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>

#include "base/duration.h"
#include "base/memory.h"
#include "symbol/perf_map.h"

#define MAX_WAITING (1 << 18) /* addresses, in 4 MiB */

struct jit_names {
    int pid;
    struct perf_map *map;
    enum name_gap gap, told;
    bool refreshed, missed; /* since the last settling */
    bool has_news;          /* for the addresses that wait */
    htab_t waiting;
    uint64_t waiting_since; /* in ns since 1970 */
};

struct jit_names *jit_names_new(int pid, const struct surroundings *surroundings)
{
    struct jit_names *names = memory_new(1, sizeof(*names));

    names->pid = pid;
    names->map = perf_map_new((struct perf_map_place){.root_fd = surroundings->root_fd,
                                                      .pid = surroundings->own_pid,
                                                      .owner = surroundings->owner,
                                                      .started = surroundings->started});
    names->waiting =
        htab_create_alloc(64, htab_hash_pointer, htab_eq_pointer, NULL, memory_new, free);
    return names;
}

void jit_names_free(struct jit_names *names)
{
    if (!names)
        return;
    perf_map_free(names->map);
    htab_delete(names->waiting);
    free(names);
}

static enum name_gap gap_for(int error)
{
    switch (error) {
    case 0:
        return GAP_NOT_IN_PERF_MAP;
    case -ENOENT:
        return GAP_NO_PERF_MAP;
    case -ESTALE:
        return GAP_STALE_PERF_MAP;
    case -EFBIG:
        return GAP_HUGE_PERF_MAP;
    case -EPERM:
    case -EINVAL:
        return GAP_UNTRUSTED_PERF_MAP;
    default:
        return GAP_UNREADABLE_PERF_MAP;
    }
}

static void refresh(struct jit_names *names)
{
    if (names->refreshed)
        return;
    names->refreshed = true;
    names->gap = gap_for(perf_map_refresh(names->map, &names->has_news));
}

const char *jit_names_find(struct jit_names *names, uint64_t address, uint64_t time)
{
    refresh(names);
    const struct symbol *symbol = perf_map_find(names->map, address);
    void *key = (void *)(uintptr_t)address;

    if (symbol)
        return symbol->name;
    /* An interval gets its end a little before its last samples are taken. */
    if (!htab_elements(names->waiting))
        names->waiting_since =
            duration_now(CLOCK_REALTIME) - (duration_kernel_now() - time) - NS_PER_S;
    names->missed = true;
    if (key > HTAB_DELETED_ENTRY && htab_elements(names->waiting) < MAX_WAITING)
        *htab_find_slot(names->waiting, key, INSERT) = key;
    return NULL;
}

struct settling {
    struct jit_names *names;
    struct profile *profile;
};

static int try_again(void **slot, void *context)
{
    const struct settling *settling = context;
    struct jit_names *names = settling->names;
    const struct symbol *symbol = perf_map_find(names->map, (uintptr_t)*slot);

    if (symbol) {
        profile_add_late_name(settling->profile, names->pid, (uintptr_t)*slot, names->waiting_since,
                              symbol->name);
        htab_clear_slot(names->waiting, slot);
    }
    return 1;
}

void jit_names_settle(struct jit_names *names, struct profile *profile)
{
    if (htab_elements(names->waiting)) {
        refresh(names);
        if (names->has_news)
            htab_traverse(names->waiting, try_again, &(struct settling){names, profile});
        if (names->missed || names->gap != names->told)
            profile_add_gap(profile, names->pid, names->gap);
        names->told = names->gap;
    }
    names->refreshed = names->missed = names->has_news = false;
}
