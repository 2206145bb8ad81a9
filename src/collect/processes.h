/* What people know a process by: its user, its command line and its memory. */
#pragma once

#include "collect/count/counting.h"

struct processes;

/* The arguments must outlive the result. */
struct processes *processes_new(const struct live_options *options, struct counting *counting);
void processes_free(struct processes *processes);
/* Fills in what the run's extras ask for, in every row. Call once an interval. */
void processes_describe(struct processes *processes, struct snapshot *snapshot);
/* Fills in `who` for a living process, with strings that the snapshot keeps. */
bool processes_find(struct processes *processes, int pid, struct snapshot *snapshot,
                    struct identity *who);
/* The effective ID, as for top and ps. */
bool processes_read_user(const char *procfs, int pid, uint32_t *uid);
