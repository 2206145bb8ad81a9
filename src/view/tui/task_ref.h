/* Which task, or group of tasks, a row stands for. It outlives the row. */
#pragma once

#include "model/row.h"

struct subject {
    enum row_type type;
    unsigned keys;
    struct identity who;
};

struct subject *subject_new(const struct row *row, unsigned keys);
void subject_free(struct subject *subject);
/* Whether the row is the subject's own, or one of those that were summed to make it. */
bool subject_covers(const struct subject *subject, const struct row *row);
