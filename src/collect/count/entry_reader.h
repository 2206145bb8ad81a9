/* Gathers the entries of the tasks that ran in an interval, from the ring buffer or the map. */
#pragma once

#include "collect/cgroup/paths.h"
#include "collect/count/command_lines.h"
#include "collect/count/programs.h"

struct entry_reader;

struct entry_list {
    struct task_entry **entries;
    size_t count, capacity;
};

/* The arguments must outlive the result. */
int entry_reader_open(struct entry_reader **reader, const struct programs *programs,
                      struct cgroup_paths *paths, struct command_lines *command_lines,
                      struct failure *failure);
void entry_reader_close(struct entry_reader *reader);
/* Takes what is in the ring, without waiting. */
void entry_reader_drain(struct entry_reader *reader);
/* Call once every CPU has left `interval`. The caller frees each entry and the array. */
int entry_reader_collect(struct entry_reader *reader, uint32_t interval, struct entry_list *ran,
                         struct failure *failure);
