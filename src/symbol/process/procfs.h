/* What procfs says of a process: its mappings and its surroundings. */
#pragma once

#include <sys/types.h>

#include "symbol/process/mappings.h"

struct listed_mapping {
    struct mapping mapping; /* without a file */
    struct mapped_file_id id;
    bool executable;
};

/* All of a process's mappings, in the order of their addresses. */
struct mapping_listing {
    char *text; /* holds the paths */
    struct listed_mapping *items;
    size_t count;
};

struct surroundings {
    /* -1 where they are the same as ours. The namespace keeps the mounts under the root alive. */
    int root_fd, namespace_fd;
    int own_pid; /* in its own namespace */
    uid_t owner;
    uint64_t started; /* in ns since 1970; 0 if unknown */
};

/* A thread of `pid` through which procfs shows its memory, or 0. The leader shows none once it has
 * exited, although the process goes on. */
int procfs_live_thread(const char *procfs, int pid);
/* Empty for a thread that has ended. */
struct mapping_listing procfs_list_mappings(const char *procfs, int thread);
void mapping_listing_release(struct mapping_listing *listing);
/* Fills in the root and the owner. */
void procfs_read_surroundings(struct surroundings *surroundings, const char *procfs, int thread);
/* Fills in what a child doesn't share with its parent. That much is left even of a zombie. */
void procfs_read_birth(struct surroundings *surroundings, const char *procfs, int pid);
void surroundings_release(struct surroundings *surroundings);
