/* The loader's half of bpf/sample/tables.h: sizes the kernel's tables, and empties them into a
 * profile. Each table has two copies, or sides, and the BPF program fills one side at a time. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/sample/shared.h"
#include "symbol/process/symbolizer.h"

struct sample_tables {
    struct bpf_map *samples[2], *edges[2];
    volatile struct sample_state *state; /* the caller sets this once the object is loaded */
    struct sample_losses counted;
};

/* Before the object is loaded. */
void sample_tables_size(struct sample_tables *tables, struct bpf_object *object,
                        const struct sample_options *options);
/* Whether the side in use is half full. */
bool sample_tables_crowded(const struct sample_tables *tables);
/* Sends the program to the other side. */
void sample_tables_switch(struct sample_tables *tables);
/* Moves the side that isn't in use, and the losses since the last call, into `profile`. Threads
 * have the names that the kernel gave, and no cgroup. */
int sample_tables_empty(struct sample_tables *tables, struct profile *profile,
                        struct address_spaces *spaces, struct symbolizer *symbolizer,
                        struct failure *failure);
