/* Finds a profile's things by a key of a few words. A profile makes and drops them by the hundred
 * thousand, so they are allocated together, and a search reads only those whose hash matches. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"

/* All zeros is empty. */
struct finder {
    struct finder_slot *slots;
    size_t count, slot_count;
    struct arena things;
};

/* The thing with that key, zeroed if it is new. It never moves. A finder's keys have one length. */
void *finder_get(struct finder *finder, const uint64_t *key, size_t words, size_t size);
void finder_release(struct finder *finder);

#define FINDER_KEY(...) \
    (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)
