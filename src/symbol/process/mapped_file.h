/* The files that processes map as code. Each is opened once, while some process still leads to it,
 * so that its symbols outlive the process, its mount namespace and its name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "symbol/binary.h"

#define MAPPED_VDSO "[vdso]"

struct file_id {
    uint64_t device, inode, generation; /* generation is 0 where procfs is the source */
    const char *path;
};

struct mapped_file {
    struct file_id id;
    unsigned users;
    uint64_t idle_since;
    int fd;
    struct stat opened;
    struct binary *binary;
    bool unreadable, retired;
};

/* Ways to a mapped file. */
struct file_route {
    const char *procfs;
    int pid;             /* 0 if the process no longer has the mapping */
    int root_fd;         /* -1 for our own root */
    uint64_t start, end; /* of the mapping */
    uint64_t mapped_at;  /* CLOCK_MONOTONIC */
};

struct mapped_files;

struct mapped_files *mapped_files_new(void);
void mapped_files_free(struct mapped_files *files);
/* The caller raises `users` for as long as it keeps the file. */
struct mapped_file *mapped_files_get(struct mapped_files *files, const struct file_id *id);
/* Closes those that have had no user for a while. */
void mapped_files_expire(struct mapped_files *files, uint64_t now);

/* Opens it in case it is needed later, unless descriptors are scarce. */
void mapped_file_hold(struct mapped_file *file, const struct file_route *route);
/* NULL if the file that was mapped can't be reached, or isn't ELF. */
struct binary *mapped_file_binary(struct mapped_file *file, const struct file_route *route);
