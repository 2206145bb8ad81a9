#include "model/finder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

#define FIRST_SLOTS 16
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

struct finder_slot {
    uint64_t hash;
    uint64_t *key; /* which its thing follows; NULL in a free slot */
};

static uint64_t hash_of(const uint64_t *key, size_t words)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < words; i++) {
        hash = (hash ^ key[i]) * GOLDEN_RATIO;
        hash ^= hash >> 32;
    }
    return hash;
}

static struct finder_slot *slot_of(const struct finder *finder, uint64_t hash, const uint64_t *key,
                                   size_t words)
{
    for (size_t at = hash;; at++) {
        struct finder_slot *slot = &finder->slots[at & (finder->slot_count - 1)];

        if (!slot->key || (slot->hash == hash && !memcmp(slot->key, key, words * sizeof(*key))))
            return slot;
    }
}

static void grow(struct finder *finder, size_t words)
{
    struct finder old = *finder;

    finder->slot_count = old.slot_count ? 2 * old.slot_count : FIRST_SLOTS;
    finder->slots = memory_new(finder->slot_count, sizeof(*finder->slots));
    for (size_t i = 0; i < old.slot_count; i++)
        if (old.slots[i].key)
            *slot_of(finder, old.slots[i].hash, old.slots[i].key, words) = old.slots[i];
    free(old.slots);
}

void *finder_get(struct finder *finder, const uint64_t *key, size_t words, size_t size)
{
    if (2 * finder->count >= finder->slot_count)
        grow(finder, words);
    uint64_t hash = hash_of(key, words);
    struct finder_slot *slot = slot_of(finder, hash, key, words);

    if (!slot->key) {
        slot->hash = hash;
        slot->key = arena_take(&finder->things, words * sizeof(*key) + roundup(size, sizeof(*key)));
        memcpy(slot->key, key, words * sizeof(*key));
        finder->count++;
    }
    return slot->key + words;
}

void finder_release(struct finder *finder)
{
    arena_release(&finder->things);
    free(finder->slots);
}
