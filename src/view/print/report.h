/* A whole recording at once: its tasks, functions and branches, and the intervals that stand out.
 */
#pragma once

#include "model/profile.h"
#include "view/print/printer.h"

enum report_part {
    REPORT_TASKS = 1 << 0,
    REPORT_FUNCTIONS = 1 << 1,
    REPORT_BRANCHES = 1 << 2,
};

struct report;

/* Fails on a column that doesn't exist. */
int report_new(struct report **report, const struct layout *layout,
               const struct print_options *options, struct failure *failure);
void report_free(struct report *report);
/* Each interval, in order. */
void report_add(struct report *report, const struct snapshot *snapshot);
/* `profile` is the sum of the intervals' profiles, or NULL. `parts` of 0 is all that there are. */
int report_write(struct report *report, const struct profile *profile, unsigned parts, FILE *out,
                 struct failure *failure);
