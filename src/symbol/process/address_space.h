/* The address spaces of processes, kept for a while after an exec or exit. The kernel's records say
 * what changes; procfs says what came before them, and is read only for a process that is sampled.
 * PIDs are those of our namespace, and times are CLOCK_MONOTONIC. */
#pragma once

#include "symbol/perf_map.h"
#include "symbol/process/mappings.h"

struct space;
struct spaces;

struct spaces *spaces_new(const char *procfs);
void spaces_free(struct spaces *spaces);

/* The kernel's records, in the order of their times. */
void spaces_fork(struct spaces *spaces, int pid, int parent, uint64_t time);
void spaces_exec(struct spaces *spaces, int pid, uint64_t time);
void spaces_exit(struct spaces *spaces, int pid);
/* `mapping` lacks its file. */
void spaces_map(struct spaces *spaces, int pid, struct mapping mapping, struct file_id id);
/* Records were or will be missed, so procfs has to confirm what they say. */
void spaces_doubt(struct spaces *spaces);

/* The space that `pid` had at `time`. The first call for each secures its mappings and files, so
 * make it soon after the first sample. Valid until spaces_expire. */
struct space *spaces_want(struct spaces *spaces, int pid, uint64_t time);
/* The same, at the first sample of `image`. That also reveals an exec whose record was missed. */
void spaces_announce(struct spaces *spaces, int pid, uint32_t image, uint64_t time);
/* Call when all the samples from before `time` have their names. */
void spaces_expire(struct spaces *spaces, uint64_t time);

/* NULL if nothing is known there. Valid until the next call for this space. */
const struct mapping *space_find(struct space *space, uint64_t address, uint64_t time);
/* For an address that must be code: asks procfs again, at most once between expiries. */
const struct mapping *space_find_code(struct space *space, uint64_t address, uint64_t time);
struct binary *space_binary(struct space *space, const struct mapping *mapping);
/* From the process's perf map, or NULL. */
const char *space_jit_name(struct space *space, uint64_t address);
