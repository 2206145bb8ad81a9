#include "model/neighbours.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* What tells neighbours apart. shared_identity clears the members that a sum ignores. */
#define KEYS_OF_NEIGHBOUR (KEY_PROCESS | KEY_CGROUP | KEY_CONTAINER)

static hashval_t hash_neighbour(const void *entry)
{
    const struct identity *who = &((const struct neighbour *)entry)->who;

    return identity_hash(who, KEYS_OF_NEIGHBOUR) ^ htab_hash_string(who->process_comm);
}

static int same_neighbour(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;

    return a->cause == b->cause && identity_equal(&a->who, &b->who, KEYS_OF_NEIGHBOUR) &&
           !strcmp(a->who.process_comm, b->who.process_comm);
}

static void free_neighbour(void *entry)
{
    identity_release(&((struct neighbour *)entry)->who);
    free(entry);
}

struct neighbours *neighbours_new(unsigned keys)
{
    struct neighbours *neighbours = memory_new(1, sizeof(*neighbours));

    keys &= KEY_THREAD | KEY_PROCESS | KEY_POOL | KEY_COMM | KEY_CGROUP | KEY_CONTAINER;
    neighbours->keys = !keys || keys & (KEY_THREAD | KEY_PROCESS | KEY_POOL) ? KEY_PROCESS : keys;
    neighbours->index =
        htab_create_alloc(16, hash_neighbour, same_neighbour, free_neighbour, memory_new, free);
    return neighbours;
}

void neighbours_free(struct neighbours *neighbours)
{
    if (!neighbours)
        return;
    htab_delete(neighbours->index);
    free(neighbours->list);
    free(neighbours);
}

/* The part of an identity that is the same for all that `keys` sum together. */
static struct identity shared_identity(const struct identity *who, unsigned keys)
{
    struct identity shared = {0};

    if (keys & KEY_PROCESS) {
        shared.process_id = who->process_id;
        shared.pid = who->pid;
    }
    if (keys & (KEY_PROCESS | KEY_COMM))
        memcpy(shared.process_comm, who->process_comm, ROW_COMM_SIZE - 1);
    identity_for_each_string(string)
        if (keys & (string->keys | KEY_PROCESS))
            identity_set(&shared, string, identity_get(who, string));
    /* A task in no container goes by its cgroup, as "the host" would point at nobody. */
    if (keys & KEY_CONTAINER && !who->container_id)
        shared.cgroup = who->cgroup;
    return shared;
}

static struct neighbour *append(struct neighbours *sum, const struct neighbour *key)
{
    struct neighbour *neighbour = memory_new(1, sizeof(*neighbour));

    *neighbour = *key;
    neighbour->who = identity_copy(&key->who);
    *memory_append(sum->list, sum->count, sum->capacity) = neighbour;
    return neighbour;
}

void neighbour_accumulate(struct neighbour *sum, const struct neighbour *part)
{
    sum->wait_ns += part->wait_ns;
    sum->times += part->times;
    if (part->longest_ns > sum->longest_ns)
        sum->longest_ns = part->longest_ns;
}

void neighbours_add(struct neighbours *sum, const struct neighbour *neighbour)
{
    unsigned keys = neighbour->cause == CAUSE_CPU_LIMIT ? KEY_CGROUP : sum->keys;
    struct neighbour key = {neighbour->cause, .who = shared_identity(&neighbour->who, keys)};
    void **slot = htab_find_slot(sum->index, &key, INSERT);

    if (!*slot)
        *slot = append(sum, &key);
    neighbour_accumulate(*slot, neighbour);
}

void waits_add(struct waits *sum, const struct waits *part)
{
    for (size_t i = 0; i < WAIT_BUCKETS; i++) {
        sum->counts[i] += part->counts[i];
        sum->ns[i] += part->ns[i];
    }
    if (part->longest_ns > sum->longest_ns)
        sum->longest_ns = part->longest_ns;
    sum->lost += part->lost;
}

void neighbours_merge(struct neighbours *sum, const struct neighbours *interval)
{
    if (!interval)
        return;
    for (size_t i = 0; i < interval->count; i++)
        neighbours_add(sum, interval->list[i]);
    waits_add(&sum->waits, &interval->waits);
}

static int by_wait(const void *left, const void *right)
{
    const struct neighbour *a = *(struct neighbour *const *)left;
    const struct neighbour *b = *(struct neighbour *const *)right;

    return ORDER(b->wait_ns, a->wait_ns) ?: ORDER(a->who.pid, b->who.pid);
}

void neighbours_sort(struct neighbours *neighbours)
{
    if (neighbours->count)
        qsort(neighbours->list, neighbours->count, sizeof(*neighbours->list), by_wait);
}

uint64_t neighbours_wait_ns(const struct neighbours *neighbours)
{
    uint64_t ns = 0;

    for (size_t i = 0; i < neighbours->count; i++)
        ns += neighbours->list[i]->wait_ns;
    return ns;
}

static uint64_t sum_from(const uint64_t buckets[WAIT_BUCKETS], size_t first)
{
    uint64_t sum = 0;

    for (size_t i = first; i < WAIT_BUCKETS; i++)
        sum += buckets[i];
    return sum;
}

uint64_t waits_count(const struct waits *waits, size_t first)
{
    return sum_from(waits->counts, first);
}

uint64_t waits_ns(const struct waits *waits)
{
    return sum_from(waits->ns, 0);
}
