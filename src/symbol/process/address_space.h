/* The address spaces of processes, kept for a while after an exec or exit. perf's records give the
 * changes. procfs gives what came before the records, and is read only for a sampled process. PIDs
 * are in bpfpmu's namespace, and times are those of duration_kernel_now(). */
#pragma once

#include "model/profile.h"
#include "symbol/process/mappings.h"

struct address_space;
struct address_spaces;

struct address_spaces *address_spaces_new(const char *procfs);
void address_spaces_free(struct address_spaces *spaces);

/* Says that only `pid` and the processes that it will fork can be sampled, so that the records of
 * the rest needn't be kept. */
void address_spaces_confine(struct address_spaces *spaces, int pid);

/* Apply perf's records, in the order of their times. */
void address_spaces_fork(struct address_spaces *spaces, int pid, int parent, uint64_t time);
void address_spaces_exec(struct address_spaces *spaces, int pid, uint64_t time);
void address_spaces_exit(struct address_spaces *spaces, int pid);
/* `mapping.file` is ignored: `id` names the file. */
void address_spaces_map(struct address_spaces *spaces, int pid, struct mapping mapping,
                        struct mapped_file_id id);
/* Records were missed, so procfs must confirm each space's mappings before they are used again. */
void address_spaces_doubt(struct address_spaces *spaces);

/* The space that `pid` had at `time`. The first call for a space reads its mappings and opens its
 * files, so call soon after the first sample. Valid until address_spaces_expire(). */
struct address_space *address_spaces_secure(struct address_spaces *spaces, int pid, uint64_t time);
/* Secures a space at the first sample of `image`, and notices an exec whose record was missed. */
void address_spaces_announce(struct address_spaces *spaces, int pid, uint32_t image, uint64_t time);
/* Frees what ended before `time`, after giving `profile` what has become known of the names of
 * run-time code. Call once all earlier samples have been given what names there are. */
void address_spaces_expire(struct address_spaces *spaces, uint64_t time, struct profile *profile);

/* NULL if no mapping is known at `address`. Valid until the next call for this space. */
const struct mapping *address_space_find(struct address_space *space, uint64_t address,
                                         uint64_t time);
/* For an address that must be code: on a miss, rereads procfs, at most once between expiries. */
const struct mapping *address_space_find_code(struct address_space *space, uint64_t address,
                                              uint64_t time);
struct binary *address_space_binary(struct address_space *space, const struct mapping *mapping);
/* The name of code made at run time, from the process's perf map; or NULL. */
const char *address_space_jit_name(struct address_space *space, uint64_t address, uint64_t time);
