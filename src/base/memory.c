#include "base/memory.h"

#include <libiberty/hashtab.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void *memory_check(void *pointer)
{
    if (!pointer) {
        fputs("bpfpmu: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return pointer;
}

void *memory_new(size_t count, size_t size)
{
    return memory_check(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *array, size_t count, size_t size)
{
    return memory_check(reallocarray(array, count ? count : 1, size ? size : 1));
}

void *memory_grow(void *array, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return array;
    *capacity = count < 8 ? 16 : count * 2;
    return memory_resize(array, *capacity, size);
}

static hashval_t hash_id(const void *id)
{
    return iterative_hash(id, sizeof(uint64_t), 0);
}

static int same_id(const void *a, const void *b)
{
    return !memcmp(a, b, sizeof(uint64_t));
}

struct htab *memory_id_table(void)
{
    return htab_create_alloc(64, hash_id, same_id, free, memory_new, free);
}

void *memory_id_entry(struct htab *table, uint64_t id, size_t size)
{
    void **slot = htab_find_slot(table, &id, INSERT);

    if (!*slot)
        *slot = memcpy(memory_new(1, size), &id, sizeof(id));
    return *slot;
}

struct aging {
    struct htab *table;
    uint64_t round, rounds_kept;
};

static int forget_if_old(void **slot, void *context)
{
    const struct aging *aging = context;
    const uint64_t *id_and_round = *slot;

    if (aging->round - id_and_round[1] >= aging->rounds_kept)
        htab_clear_slot(aging->table, slot);
    return 1;
}

void memory_id_forget_old(struct htab *table, uint64_t round, uint64_t rounds_kept)
{
    htab_traverse(table, forget_if_old, &(struct aging){table, round, rounds_kept});
}

char *memory_strdup(const char *text)
{
    return text ? memory_check(strdup(text)) : NULL;
}

char *memory_printf(const char *format, ...)
{
    return memory_printf_arguments(format);
}
