/* The loader's half of bpf/sample/tables.h: sizes the kernel's tables, and empties them into a
 * profile. Each table has two copies, or sides, and the BPF program fills one side at a time. */
#pragma once

#include <bpf/libbpf.h>

#include "base/cpuset.h"
#include "bpf/sample/shared.h"
#include "symbol/process/symbolizer.h"

struct mapped_array {
    struct bpf_map *map;
    char *memory;
    size_t stride, count;
};

struct sample_tables {
    struct sample_options options;
    struct mapped_array cpus, samples, edges;
    unsigned numbered; /* the CPUs that have been given tables */
    volatile struct sample_state *state;
    struct sample_losses counted;
    struct sample_value **added; /* by the loader */
    size_t added_count, added_capacity;
};

/* Sets the tables' shapes in `options`, for `cpu_count` CPUs that each take `hz` samples a second.
 */
void sample_tables_shape(struct sample_options *options, unsigned cpu_count, uint64_t hz);
/* Before the object is loaded. Of the CPUs numbered below `cpu_limit`, `cpu_count` can have tables.
 */
void sample_tables_size(struct sample_tables *tables, struct bpf_object *object,
                        const struct sample_options *options, unsigned cpu_count,
                        unsigned cpu_limit);
/* Once it is loaded. */
int sample_tables_open(struct sample_tables *tables, struct sample_state *state,
                       struct failure *failure);
void sample_tables_close(struct sample_tables *tables);
/* Gives tables to those of `cpus` that have none, while any are left. */
void sample_tables_assign(struct sample_tables *tables, const struct cpuset *cpus);
/* Copies a sample that came another way, to be emptied with the tables. */
void sample_tables_add(struct sample_tables *tables, const struct sample_value *sample);
/* Whether some CPU's side in use is half full. */
bool sample_tables_crowded(const struct sample_tables *tables);
/* Sends the program to the other side. */
void sample_tables_switch(struct sample_tables *tables);
/* Moves the side that isn't in use, and the losses since the last call, into `profile`. Threads
 * have the names that the kernel gave, and no cgroup. */
void sample_tables_empty(struct sample_tables *tables, struct profile *profile,
                         struct address_spaces *spaces, struct symbolizer *symbolizer);
