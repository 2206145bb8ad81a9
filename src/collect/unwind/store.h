/* The unwind tables of a run: one for each build ID, made when a stack first crosses the file, and
 * shared by the loader and the kernel. Together they stay under a cap. */
#pragma once

#include "collect/unwind/machine.h"
#include "collect/unwind/rows.h"
#include "symbol/binary.h"

struct stored_table {
    char *key;
    struct unwind_table table; /* has no words unless `number` is below UNWIND_TABLES */
    uint32_t number;           /* in the kernel's array, or TABLE_NONE or TABLE_NO_ROOM */
    uint32_t serial;
    unsigned users;  /* raise it to keep the table */
    unsigned demand; /* raise it when the kernel lacked the table */
    bool published;
    uint64_t used_ns;
};

struct table_store;

/* `array_fd` is the kernel's array of tables. */
struct table_store *table_store_new(const struct frame_machine *machine, int array_fd,
                                    uint64_t max_bytes);
void table_store_free(struct table_store *store);
/* Without users, the result is valid until the next call for this store. */
struct stored_table *table_store_get(struct table_store *store, const struct binary *binary);
/* Gives the kernel the table that it lacked most often. Only one, because the kernel then makes the
 * caller wait for tens of milliseconds. */
void table_store_publish(struct table_store *store);
/* Frees the tables that have had no user for a while. */
void table_store_expire(struct table_store *store);
