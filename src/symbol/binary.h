/* An ELF program or library of any architecture: its build ID, functions and source lines. An
 * "offset" is a place in the file; an "address" is the virtual address that the linker gave it.
 * Nothing here uses the network. */
#pragma once

#include <stdbool.h>

#include "arch/instructions.h"
#include "base/failure.h"
#include "symbol/symtab.h"

struct binary;

/* A part of the file that is loaded into memory. */
struct segment {
    uint64_t address, offset, size;
    bool executable;
};

/* Takes `fd`, also on failure. Separate debug files are looked for by build ID and by debug link
 * (beside `path`): first under the directory `root_fd`, which is the process's own root or -1, then
 * under ours. `path` is the name that the process knew; `root_fd` is duplicated. */
int binary_open_fd(struct binary **binary, int fd, const char *path, int root_fd,
                   struct failure *failure);
/* Opens `path` under `root_fd` (or -1), if it is a regular file. */
int binary_open(struct binary **binary, const char *path, int root_fd, struct failure *failure);
/* The vDSO that the running kernel gives to 64-bit processes. */
int binary_open_vdso(struct binary **binary, struct failure *failure);
void binary_close(struct binary *binary);

/* Lower-case hex, or NULL if it has none. */
const char *binary_build_id(const struct binary *binary);
/* The binary keeps it. */
int binary_fd(const struct binary *binary);
const struct instruction_set *binary_instruction_set(const struct binary *binary);
/* In the order of their addresses. */
const struct segment *binary_segments(const struct binary *binary, size_t *count);
bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address);

/* By address, PLT stubs included ("puts@plt"). Read at the first call. */
const struct symtab *binary_symbols(struct binary *binary);
/* The function that holds `offset`, or NULL. */
const struct symbol *binary_function_at(struct binary *binary, uint64_t offset);
/* False without debug information. `file` is valid until the next call. */
bool binary_source_line(struct binary *binary, uint64_t address, const char **file, int *line);
