#include "model/identity.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/row.h"

#define AT(member) offsetof(struct identity, member)

const struct identity_string identity_strings[] = {
    {"cgroup", AT(cgroup), KEY_CGROUP, KEY_CGROUP},
    {"container_id", AT(container_id), KEY_CGROUP | KEY_CONTAINER, KEY_CONTAINER},
    {"container", AT(container), KEY_CGROUP | KEY_CONTAINER, KEY_CONTAINER},
    {"pod", AT(pod), KEY_CGROUP | KEY_CONTAINER, 0},
    {"namespace", AT(pod_namespace), KEY_CGROUP | KEY_CONTAINER, 0},
    {"user", AT(user), KEY_USER | KEYS_OF_ONE_PROCESS, 0},
    {"cmdline", AT(cmdline), KEYS_OF_ONE_PROCESS, 0},
    {0},
};

const char *identity_get(const struct identity *who, const struct identity_string *string)
{
    return *(const char *const *)((const char *)who + string->offset);
}

void identity_set(struct identity *who, const struct identity_string *string, const char *text)
{
    *(const char **)((char *)who + string->offset) = text;
}

struct identity identity_copy(const struct identity *who)
{
    struct identity copy = *who;

    identity_for_each_string(string)
        identity_set(&copy, string, memory_strdup(identity_get(who, string)));
    return copy;
}

void identity_release(struct identity *copy)
{
    identity_for_each_string(string)
        free((char *)identity_get(copy, string));
}

void identity_keep_strings(struct identity *who, struct htab *pool)
{
    identity_for_each_string(string)
        identity_set(who, string, text_pool_keep(pool, identity_get(who, string)));
}

static hashval_t hash_text(const char *text, hashval_t hash)
{
    return text ? iterative_hash(text, strlen(text), hash) : hash;
}

uint32_t identity_hash(const struct identity *who, unsigned keys)
{
    uint64_t number = 0;

    if (keys & KEYS_OF_ONE_PROCESS)
        number = (keys & KEY_THREAD ? who->thread_id : who->process_id) * 31 + who->image;
    if (keys & KEY_CPU)
        number = number * 8191 + (uint32_t)who->last_cpu;
    if (keys & KEY_USER)
        number = number * 8191 + who->uid;
    hashval_t hash = iterative_hash_object(number, 0);

    if (keys & KEY_COMM)
        hash = hash_text(who->comm, hash);
    if (keys & KEY_POOL)
        hash = iterative_hash(who->comm, row_pool_length(who->comm), hash);
    if (keys & KEY_CGROUP)
        hash = hash_text(who->cgroup, hash);
    if (keys & KEY_CONTAINER)
        hash = hash_text(who->container_id, hash);
    return hash;
}

static bool same_pool(const char *a, const char *b)
{
    size_t length = row_pool_length(a);

    return length == row_pool_length(b) && !memcmp(a, b, length);
}

bool identity_equal(const struct identity *a, const struct identity *b, unsigned keys)
{
    if ((keys & KEYS_OF_ONE_PROCESS) && (a->process_id != b->process_id || a->image != b->image))
        return false;
    return (!(keys & KEY_THREAD) || a->thread_id == b->thread_id) &&
           (!(keys & KEY_CPU) || a->last_cpu == b->last_cpu) &&
           (!(keys & KEY_USER) || a->uid == b->uid) &&
           (!(keys & KEY_COMM) || !strcmp(a->comm, b->comm)) &&
           (!(keys & KEY_POOL) || same_pool(a->comm, b->comm)) &&
           (!(keys & KEY_CGROUP) || text_equal(a->cgroup, b->cgroup)) &&
           (!(keys & KEY_CONTAINER) || text_equal(a->container_id, b->container_id));
}
