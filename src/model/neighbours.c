#include "model/neighbours.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "recording/jsonl/value.h"

static const char *const cause_names[] = {
    [CAUSE_TASK] = "task",   [CAUSE_OUTSIDE] = "outside",     [CAUSE_SELF] = "self",
    [CAUSE_IDLE] = "idle",   [CAUSE_CPU_LIMIT] = "cpu_limit", [CAUSE_UNATTRIBUTED] = "unattributed",
    [CAUSE_OTHER] = "other",
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static hashval_t hash_neighbour(const void *entry)
{
    const struct identity *who = &((const struct neighbour *)entry)->who;

    return who->process_id ^ htab_hash_string(who->process_comm) ^
           htab_hash_string(or_empty(who->cgroup ? who->cgroup : who->container_id));
}

static int same_neighbour(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;

    return a->cause == b->cause && a->who.process_id == b->who.process_id &&
           !strcmp(a->who.process_comm, b->who.process_comm) &&
           !strcmp(or_empty(a->who.cgroup), or_empty(b->who.cgroup)) &&
           !strcmp(or_empty(a->who.container_id), or_empty(b->who.container_id));
}

static void free_neighbour(void *entry)
{
    struct neighbour *neighbour = entry;

    free((char *)neighbour->who.cgroup);
    free((char *)neighbour->who.container_id);
    free((char *)neighbour->who.container);
    free((char *)neighbour->who.pod);
    free((char *)neighbour->who.pod_namespace);
    free(neighbour);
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
    /* What is in no container goes by its cgroup, as "the host" would point at no one. */
    if (keys & (KEY_PROCESS | KEY_CGROUP) || (keys & KEY_CONTAINER && !who->container_id))
        shared.cgroup = who->cgroup;
    if (keys != KEY_COMM) {
        shared.container_id = who->container_id;
        shared.container = who->container;
        shared.pod = who->pod;
        shared.pod_namespace = who->pod_namespace;
    }
    return shared;
}

static struct neighbour *append(struct neighbours *sum, const struct neighbour *key)
{
    struct neighbour *neighbour = memory_new(1, sizeof(*neighbour));

    *neighbour = *key;
    neighbour->who.cgroup = memory_strdup(key->who.cgroup);
    neighbour->who.container_id = memory_strdup(key->who.container_id);
    neighbour->who.container = memory_strdup(key->who.container);
    neighbour->who.pod = memory_strdup(key->who.pod);
    neighbour->who.pod_namespace = memory_strdup(key->who.pod_namespace);
    sum->list = memory_grow(sum->list, sum->count, &sum->capacity, sizeof(neighbour));
    sum->list[sum->count++] = neighbour;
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

    if (a->wait_ns != b->wait_ns)
        return a->wait_ns > b->wait_ns ? -1 : 1;
    return a->who.pid - b->who.pid;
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

const char *neighbour_cause_name(enum neighbour_cause cause)
{
    return cause_names[cause];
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

uint64_t waits_bucket_floor(size_t bucket)
{
    uint64_t ns = bucket ? NS_PER_US : 0;

    while (bucket--)
        ns *= 10;
    return ns;
}

static void set_text(json_t *line, const char *key, const char *bytes)
{
    if (bytes && *bytes)
        json_object_set_new(line, key, jsonl_text(bytes));
}

json_t *neighbour_to_json(const struct neighbour *neighbour, uint64_t all_wait_ns)
{
    const struct identity *who = &neighbour->who;
    json_t *line = jsonl_new("neighbour");

    set_text(line, "cause", cause_names[neighbour->cause]);
    if (who->pid) {
        json_object_set_new(line, "id", jsonl_count(who->process_id));
        json_object_set_new(line, "pid", json_integer(who->pid));
    }
    set_text(line, "comm", who->process_comm);
    set_text(line, "cgroup", who->cgroup);
    set_text(line, "container_id", who->container_id);
    set_text(line, "container", who->container);
    set_text(line, "pod", who->pod);
    set_text(line, "namespace", who->pod_namespace);
    json_object_set_new(line, "wait_ns", jsonl_count(neighbour->wait_ns));
    json_object_set_new(line, "share",
                        jsonl_ratio((double)neighbour->wait_ns / (double)all_wait_ns));
    json_object_set_new(line, "times", jsonl_count(neighbour->times));
    json_object_set_new(line, "longest_ns", jsonl_count(neighbour->longest_ns));
    return line;
}

json_t *waits_to_json(const struct waits *waits)
{
    json_t *line = jsonl_new("waits"), *buckets = json_array();
    uint64_t count = waits_count(waits, 0);

    for (size_t i = 0; i < WAIT_BUCKETS; i++)
        json_array_append_new(buckets,
                              json_pack("{so so so}", "from_ns", jsonl_count(waits_bucket_floor(i)),
                                        "count", jsonl_count(waits->counts[i]), "wait_ns",
                                        jsonl_count(waits->ns[i])));
    json_object_set_new(line, "count", jsonl_count(count));
    json_object_set_new(line, "wait_ns", jsonl_count(waits_ns(waits)));
    json_object_set_new(line, "longest_ns", count ? jsonl_count(waits->longest_ns) : json_null());
    json_object_set_new(line, "share_over_1ms",
                        jsonl_ratio((double)waits_count(waits, WAIT_BUCKET_1MS) / (double)count));
    json_object_set_new(line, "buckets", buckets);
    json_object_set_new(line, "lost", jsonl_count(waits->lost));
    return line;
}
