/* Tells the kernel which table goes with which addresses of a process. It has only the mappings
 * that stacks have crossed, and only for the processes that were sampled lately. */
#pragma once

#include "collect/unwind/store.h"
#include "symbol/process/address_space.h"

struct unwind_processes;
struct known_process;

/* A mapping as a walk needs it. */
struct code_range {
    struct unwind_mapping mapping;
    struct stored_table *stored; /* NULL without a file */
};

/* `map_fd` is the kernel's map of processes, which holds `capacity`. */
struct unwind_processes *unwind_processes_new(struct table_store *store, int map_fd,
                                              size_t capacity);
void unwind_processes_free(struct unwind_processes *processes);
/* Adds it if need be. Valid until the next call of this, or of unwind_processes_expire(). */
struct known_process *unwind_processes_get(struct unwind_processes *processes,
                                           struct unwind_key key, int pid);
/* Corrects what the kernel has for a process that is still being sampled, and keeps it there. */
void unwind_processes_review(struct unwind_processes *processes, struct unwind_key key,
                             struct address_space *space, uint64_t time);
/* Forgets those that have ended, or haven't been sampled for a while. Ends a round of reviews. */
void unwind_processes_expire(struct unwind_processes *processes);

/* Describes `mapping`, and adds it to the process's. */
struct code_range known_process_learn(struct known_process *process, struct address_space *space,
                                      const struct mapping *mapping);
/* A walk at `time` reached an address in no mapping, as more are likely to. */
void known_process_quieten(struct known_process *process, uint64_t time);
/* Gives the kernel what has changed. */
void known_process_publish(struct known_process *process);
