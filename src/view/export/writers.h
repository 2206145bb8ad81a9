/* The exports that view/format.c lists. A writer that fails has written nothing. */
#pragma once

#include "model/profile.h"
#include "view/export/export.h"

struct feedback;
struct history;

struct export_job {
    const struct export_options *options;
    const struct profile *profile; /* has what the format needs; NULL only for html */
    struct history *history;       /* only for html */
    struct feedback *feedback;     /* only for bolt and profgen */
    uint64_t start, end;           /* ns since 1970 */
    FILE *out;
};

/* Fills in `feedback`, which is the caller's to free even after a failure. */
int feedback_load(struct export_job *job, struct failure *failure);
void feedback_free(struct feedback *feedback);

int folded_write(const struct export_job *job, struct failure *failure);
int pprof_write(const struct export_job *job, struct failure *failure);
int bolt_write(const struct export_job *job, struct failure *failure);
int profgen_write(const struct export_job *job, struct failure *failure);
int html_write(const struct export_job *job, struct failure *failure);

/* Whether a sample's period is in nanoseconds, rather than in events. */
bool export_period_is_time(const struct profile *profile);
