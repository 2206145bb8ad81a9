/* An ELF program or library of any architecture: its build ID, functions and source lines. An
 * "offset" is a place in the file; an "address" is the virtual address that the linker gave it.
 * Only a debug_search that the caller gives may use the network. */
#pragma once

#include <stdbool.h>

#include "arch/instructions.h"
#include "base/failure.h"
#include "symbol/debug_search.h"
#include "symbol/inline_tree.h"
#include "symbol/symtab.h"

#define BINARY_MAX_INLINED 64

struct binary;

/* A part of the file that is loaded into memory. */
struct segment {
    uint64_t address, offset, size;
    bool executable;
};

/* Takes `fd`, also on failure. `path` is the name that the process knew. Separate debug files are
 * sought by build ID and by debug link (beside `path`): first under `root_fd`, the process's root
 * directory or -1, then under bpfpmu's root. `root_fd` is duplicated. */
int binary_open_fd(struct binary **binary, int fd, const char *path, int root_fd,
                   struct failure *failure);
/* Opens `path` under `root_fd` (or -1), if it is a regular file. */
int binary_open(struct binary **binary, const char *path, int root_fd, struct failure *failure);
/* The vDSO that the running kernel gives to 64-bit processes. */
int binary_open_vdso(struct binary **binary, struct failure *failure);
/* A build's debug file or code, wherever the sampled file was; or NULL. */
struct binary *binary_find(const char *build_id, enum debug_wanted wanted,
                           struct debug_search *search);
void binary_close(struct binary *binary);

/* Lets `search`, which must outlive the binary, find its debug file. Call before asking for names.
 */
void binary_search_further(struct binary *binary, struct debug_search *search);
/* True also if the binary holds its own debug information. */
bool binary_has_debug_file(const struct binary *binary);
/* False for a separate debug file. Its addresses are the program's, but its offsets aren't. */
bool binary_has_code(const struct binary *binary);

/* Lower-case hex, or NULL if the binary has no build ID. */
const char *binary_build_id(const struct binary *binary);
/* The descriptor stays the binary's. */
int binary_fd(const struct binary *binary);
const struct elf_file *binary_elf_file(const struct binary *binary);
/* Of the function that starts at that address. */
const struct instruction_set *binary_instruction_set(const struct binary *binary,
                                                     uint64_t function);
/* The segments, in the order of their addresses. */
const struct segment *binary_segments(const struct binary *binary, size_t *count);
bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address);
bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset);
bool binary_is_in_plt(const struct binary *binary, uint64_t address);

/* The functions, PLT stubs included ("puts@plt"). Read at the first call. */
const struct symtab *binary_symbols(struct binary *binary);
/* The same with every alias, for the caller to free. */
struct symtab *binary_read_all_names(struct binary *binary);
/* The function that holds `address`, or NULL. One that has no symbol is named after its start, as
 * PROFILE_UNKNOWN_AT says. */
const struct symbol *binary_symbol_at(struct binary *binary, uint64_t address);
/* The same for an offset. */
const struct symbol *binary_function_at(struct binary *binary, uint64_t offset);
/* False without debug information. `file` is valid until the next call. */
bool binary_source_line(struct binary *binary, uint64_t address, const char **file, int *line);
/* The functions that were inlined at `address`, the innermost first, and how many there are. */
size_t binary_inlined_at(struct binary *binary, uint64_t address,
                         struct inlined_call calls[BINARY_MAX_INLINED]);
/* As line_table_has_inlined. False without debug information. */
bool binary_has_inlined(struct binary *binary, const char *name, uint64_t address);
