/* "late_names" lines, which name code in the samples of earlier intervals: a runtime may write its
 * perf map only when it exits. A reader gathers them all before it reads any sample. */
#pragma once

#include <stdio.h>

#include "base/failure.h"
#include "model/profile.h"
#include "recording/jsonl/node.h"

#define LATE_NAMES_TYPE "late_names"

struct late_names;

/* Where in a recording the samples are that want names. */
struct late_names_reach {
    const struct late_names *names; /* may be NULL */
    size_t interval;
    uint64_t end; /* of that interval, in ns since 1970 */
};

void late_names_write(const struct profile *profile, FILE *out);

/* Makes `*names` if it is NULL. `interval` is the number of the one that holds the line. */
int late_names_read(struct late_names **names, const struct node *line, size_t interval,
                    struct failure *failure);
/* Call between reading and finding. */
void late_names_sort(struct late_names *names);
void late_names_free(struct late_names *names);
/* NULL if no later line names that address of that process. */
const char *late_names_find(const struct late_names_reach *reach, int pid, uint64_t address);
