/* The files that processes map as code. Each file is opened once, while a process still leads to
 * it, so that its symbols outlive the process, the mount namespace and the file's name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "symbol/binary.h"

#define MAPPED_VDSO "[vdso]"

struct mapped_file_id {
    uint64_t device, inode, generation; /* generation is 0 where procfs is the source */
    const char *path;
};

struct mapped_file {
    struct mapped_file_id id;
    unsigned users;
    uint64_t idle_since;
    int fd;
    struct stat opened;
    uint64_t written_at; /* once it is open: an earlier mapping held other code */
    struct binary *binary;
    bool unreadable, retired;
};

/* The ways to reach a mapped file. */
struct mapped_file_route {
    const char *procfs;
    int pid;             /* of any live thread; 0 if the process no longer has the mapping */
    int root_fd;         /* -1 for our own root */
    uint64_t start, end; /* of the mapping */
    uint64_t mapped_at;  /* as duration_kernel_now() gives */
};

struct mapped_files;

struct mapped_files *mapped_files_new(void);
void mapped_files_free(struct mapped_files *files);
/* NULL if `id` is of no file. The caller raises `users` for as long as it keeps the file. */
struct mapped_file *mapped_files_get(struct mapped_files *files, const struct mapped_file_id *id);
/* Closes the files that have had no user for a while. */
void mapped_files_expire(struct mapped_files *files, uint64_t now);

bool mapped_file_is_deleted(const struct mapped_file_id *id);
/* Whether it is memory with a name, in which some compilers put their code. */
bool mapped_file_is_memory(const struct mapped_file *file);
/* Opens the file in case it is needed later, unless descriptors are scarce. */
void mapped_file_hold(struct mapped_file *file, const struct mapped_file_route *route);
/* NULL if the file that was mapped can't be reached, or isn't ELF. */
struct binary *mapped_file_binary(struct mapped_file *file, const struct mapped_file_route *route);
