#include "collect/count/sleepers.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>

#include "base/memory.h"
#include "collect/map_walk.h"

/* An entry that has left the map may still be in the ring, for the next interval. */
#define ROUNDS_KEPT 2

/* What has been given of one image of one thread. */
struct given {
    uint64_t id, round;
    uint64_t sleep_ns, blocked_ns;
};

struct sleepers {
    const struct programs *programs;
    htab_t given;
    uint64_t round;
    sleepers_visitor visit;
    void *context;
};

struct sleepers *sleepers_new(const struct programs *programs)
{
    struct sleepers *sleepers = memory_new(1, sizeof(*sleepers));

    sleepers->programs = programs;
    sleepers->given = memory_id_table();
    return sleepers;
}

void sleepers_free(struct sleepers *sleepers)
{
    if (sleepers)
        htab_delete(sleepers->given);
    free(sleepers);
}

static uint64_t take_rise(uint64_t *given, uint64_t sum)
{
    uint64_t rise = sum > *given ? sum - *given : 0;

    *given += rise;
    return rise;
}

bool sleepers_take(struct sleepers *sleepers, const struct task_entry *entry, uint64_t end_ns,
                   struct usage *usage)
{
    struct sleep_sums sums =
        *(const struct sleep_sums *)(entry->blocks + sleepers->programs->setup.block_words);
    struct given *given = memory_id_entry(
        sleepers->given, entry->who.thread_id + ((uint64_t)entry->who.image << 53), sizeof(*given));
    struct sleep_mark end = {.ns = end_ns,
                             .busy_ns = entry->end.cpu_ns + entry->end.wait_ns,
                             .sleeps = entry->end.voluntary_switches};

    given->round = sleepers->round;
    if (sums.check != sleep_sums_check(&sums))
        return false;
    if (end_ns && !entry->paused && !entry->ended_ns)
        *(sums.last.state == SLEEP_BLOCKED ? &sums.blocked_ns : &sums.sleep_ns) +=
            sleep_between(&sums.last, &end);
    usage->sleep_ns = take_rise(&given->sleep_ns, sums.sleep_ns);
    usage->blocked_ns = take_rise(&given->blocked_ns, sums.blocked_ns);
    return usage->sleep_ns || usage->blocked_ns;
}

static void visit_entry(const void *key, void *entry, void *context)
{
    const struct sleepers *sleepers = context;

    (void)key;
    sleepers->visit(entry, sleepers->context);
}

void sleepers_visit_all(struct sleepers *sleepers, sleepers_visitor visit, void *context)
{
    sleepers->visit = visit;
    sleepers->context = context;
    map_walk(sleepers->programs->entries_map, MAP_KEEP, visit_entry, sleepers);
    memory_id_forget_old(sleepers->given, sleepers->round, ROUNDS_KEPT);
    sleepers->round++;
}
