#include "collect/unwind/store.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/memory.h"
#include "collect/unwind/table.h"

#define BLOCK_BYTES (TABLE_BLOCK_WORDS * sizeof(uint32_t))
#define IDLE_NS (60 * NS_PER_S)
#define DEMAND_TO_PUBLISH 4 /* a few copies cost less than the wait */

struct table_store {
    const struct frame_machine *machine;
    int array_fd;
    uint64_t free_bytes;
    htab_t by_key;
    struct stored_table *by_number[UNWIND_TABLES];
    uint32_t number_limit; /* those from here up have never been used */
    uint32_t last_serial;
};

static hashval_t key_hash(const void *stored)
{
    return htab_hash_string(((const struct stored_table *)stored)->key);
}

static int key_equal(const void *a, const void *b)
{
    return !strcmp(((const struct stored_table *)a)->key, ((const struct stored_table *)b)->key);
}

static void stored_free(void *entry)
{
    struct stored_table *stored = entry;

    if (stored->published)
        munmap(stored->table.words, stored->table.bytes);
    else
        free(stored->table.words);
    free(stored->key);
    free(stored);
}

struct table_store *table_store_new(const struct frame_machine *machine, int array_fd,
                                    uint64_t max_bytes)
{
    struct table_store *store = memory_new(1, sizeof(*store));

    store->machine = machine;
    store->array_fd = array_fd;
    store->free_bytes = max_bytes;
    store->by_key = htab_create_alloc(64, key_hash, key_equal, stored_free, memory_new, free);
    return store;
}

void table_store_free(struct table_store *store)
{
    if (!store)
        return;
    htab_delete(store->by_key);
    free(store);
}

static void drop(struct table_store *store, struct stored_table *stored)
{
    if (stored->published)
        bpf_map_delete_elem(store->array_fd, &stored->number);
    if (stored->number < UNWIND_TABLES) {
        store->by_number[stored->number] = NULL;
        store->free_bytes += stored->table.bytes;
    }
    htab_remove_elt(store->by_key, stored);
}

/* Returns a free number, after dropping idle tables if that makes room; or TABLE_NO_ROOM. */
static uint32_t make_room(struct table_store *store, size_t bytes)
{
    for (;;) {
        struct stored_table *oldest = NULL;
        uint32_t number = store->number_limit;
        uint64_t idle_bytes = 0;

        for (uint32_t i = 0; i < store->number_limit; i++) {
            struct stored_table *stored = store->by_number[i];

            if (!stored) {
                number = i;
            } else if (!stored->users) {
                idle_bytes += stored->table.bytes;
                oldest = oldest && oldest->used_ns < stored->used_ns ? oldest : stored;
            }
        }
        if (number < UNWIND_TABLES && bytes <= store->free_bytes)
            return number;
        if (!oldest || bytes > store->free_bytes + idle_bytes)
            return TABLE_NO_ROOM;
        drop(store, oldest);
    }
}

/* A table that has no room keeps its size, so that it isn't made again in vain. */
static void fill(struct table_store *store, struct stored_table *stored,
                 const struct binary *binary)
{
    struct elf_file *file = elf_file_open(fcntl(binary_fd(binary), F_DUPFD_CLOEXEC, 0), "", -1);

    if (!file)
        return;
    stored->table = unwind_table_make(file, store->machine);
    elf_file_close(file);
    stored->number = stored->table.words ? make_room(store, stored->table.bytes) : TABLE_NONE;
    if (stored->number >= UNWIND_TABLES) {
        free(stored->table.words);
        stored->table.words = NULL;
        return;
    }
    stored->serial = ++store->last_serial;
    store->by_number[stored->number] = stored;
    store->number_limit += stored->number == store->number_limit;
    store->free_bytes -= stored->table.bytes;
}

/* Stripping leaves this as it is. */
static hashval_t layout_hash(const struct binary *binary)
{
    size_t count;
    const struct segment *segments = binary_segments(binary, &count);
    hashval_t hash = 0;

    for (size_t i = 0; i < count; i++) {
        hash = iterative_hash_object(segments[i].address, hash);
        hash = iterative_hash_object(segments[i].size, hash);
    }
    return hash;
}

/* A build may give all its programs one ID, and a tool that rewrites a file may keep the old. */
static char *key_of(const struct binary *binary)
{
    struct stat file = {0};

    if (binary_build_id(binary))
        return memory_printf("%s %x", binary_build_id(binary), layout_hash(binary));
    fstat(binary_fd(binary), &file);
    return memory_printf("%jx %jx %jx.%lx", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
                         (uintmax_t)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

struct stored_table *table_store_get(struct table_store *store, const struct binary *binary)
{
    struct stored_table wanted = {.key = key_of(binary), .number = TABLE_NO_ROOM};
    struct stored_table *stored = htab_find(store->by_key, &wanted);

    if (stored) {
        free(wanted.key);
    } else {
        stored = memory_new(1, sizeof(*stored));
        *stored = wanted;
        *htab_find_slot(store->by_key, stored, INSERT) = stored;
    }
    if (stored->number == TABLE_NO_ROOM && make_room(store, stored->table.bytes) != TABLE_NO_ROOM)
        fill(store, stored, binary);
    stored->used_ns = duration_now(CLOCK_MONOTONIC);
    return stored;
}

/* From then on the loader reads the kernel's copy. On failure, samples go on coming as copies. */
static void publish(struct table_store *store, struct stored_table *stored)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_INNER_MAP | BPF_F_MMAPABLE);
    struct unwind_table *table = &stored->table;
    int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "unwind_table", sizeof(uint32_t), BLOCK_BYTES,
                            table->bytes / BLOCK_BYTES, &options);

    stored->demand = 0;
    if (fd < 0)
        return;
    void *shared = mmap(NULL, table->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (shared != MAP_FAILED) {
        memcpy(shared, table->words, table->bytes);
        stored->published = !bpf_map_update_elem(store->array_fd, &stored->number, &fd, BPF_ANY);
        if (stored->published) {
            free(table->words);
            table->words = shared;
        } else {
            munmap(shared, table->bytes);
        }
    }
    close(fd);
}

void table_store_publish(struct table_store *store)
{
    struct stored_table *best = NULL;

    for (uint32_t i = 0; i < store->number_limit; i++) {
        struct stored_table *stored = store->by_number[i];

        if (stored && !stored->published &&
            stored->demand >= (best ? best->demand + 1 : DEMAND_TO_PUBLISH))
            best = stored;
    }
    if (best)
        publish(store, best);
}

struct expiry {
    struct table_store *store;
    uint64_t now;
};

/* Stops after one of the kernel's, which takes the same wait to remove. */
static int expire_table(void **slot, void *context)
{
    const struct expiry *expiry = context;
    struct stored_table *stored = *slot;
    bool published = stored->published;

    if (stored->users)
        stored->used_ns = expiry->now;
    if (expiry->now - stored->used_ns < IDLE_NS)
        return 1;
    drop(expiry->store, stored);
    return !published;
}

void table_store_expire(struct table_store *store)
{
    struct expiry expiry = {store, duration_now(CLOCK_MONOTONIC)};

    htab_traverse_noresize(store->by_key, expire_table, &expiry);
}
