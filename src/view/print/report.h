/* A whole recording at once: its tasks, functions and branches, and the intervals that stand out.
 */
#pragma once

#include "model/profile.h"
#include "view/print/printer.h"

enum report_part {
    REPORT_TASKS = 1 << 0,
    REPORT_CAUSES = 1 << 1,
    REPORT_FUNCTIONS = 1 << 2,
    REPORT_CALLERS = 1 << 3,
    REPORT_BINARIES = 1 << 4,
    REPORT_BRANCHES = 1 << 5,
};

/* The sum of the intervals' profiles, or NULL. The two may differ in having inlined frames. */
struct report_profiles {
    const struct profile *plain, *for_callers;
};

struct report;

/* Fails on a column that doesn't exist. */
int report_new(struct report **report, const struct layout *layout,
               const struct print_options *options, struct failure *failure);
void report_free(struct report *report);
/* Each interval, in order. */
void report_add(struct report *report, const struct snapshot *snapshot);
/* `parts` of 0 is tasks, and the causes, functions and branches if there are any. */
int report_write(struct report *report, struct report_profiles profiles, unsigned parts, FILE *out,
                 struct failure *failure);
