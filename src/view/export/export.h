/* A recording in the formats of other tools, or as one web page. */
#pragma once

#include <stdio.h>

#include "analysis/sleeps.h"
#include "base/failure.h"
#include "model/snapshot.h"
#include "view/format.h"

struct export_options {
    const struct format *format;
    const char *title;     /* the recording's name */
    const char *binary;    /* bolt and profgen: the program to optimise; NULL for the busiest one */
    const char *comm;      /* html: --comm */
    unsigned keys;         /* html: enum row_key */
    enum idle_choice idle; /* html */
    bool may_be_empty;     /* a profile without samples is no failure */
};

/* Borrows `options`. */
int exporter_new(struct export_job **job, const struct layout *layout,
                 const struct export_options *options, struct failure *failure);
void exporter_free(struct export_job *job);
/* Each interval as the source gave it, in order. Only the time and the rows are used. */
void exporter_add(struct export_job *job, const struct snapshot *snapshot);
/* Finds all that the format needs, so that a refusal comes before any file is written over.
 * `profile` is the sum of the intervals' profiles, or NULL if there are none. */
int exporter_prepare(struct export_job *job, const struct profile *profile,
                     struct failure *failure);
/* Flushes, and fails if `out` can't be written. */
int exporter_write(struct export_job *job, FILE *out, struct failure *failure);
