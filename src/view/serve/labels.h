/* The labels of a series, as names and values. Each exposition format writes them its own way. */
#pragma once

#include "model/row.h"

#define LABELS_MAX 12 /* more than all the keys of --by give together */

/* A zeroed set is empty. The set owns its values, which are printable UTF-8. */
struct labels {
    size_t count;
    struct label {
        const char *name;
        char *value;
    } pairs[LABELS_MAX];
};

/* `value` is raw, untrusted bytes. To Prometheus an empty label is no label, so an empty or NULL
 * value adds nothing. */
void labels_add(struct labels *labels, const char *name, const char *value);
void labels_release(struct labels *labels);
bool labels_equal(const struct labels *a, const struct labels *b);
uint32_t labels_hash(const struct labels *labels);

/* What tells apart rows that were summed by `keys`. */
struct labels labels_identifying(const struct row *row, unsigned keys);
/* The names of the row's container, which may be learned after the container first ran. */
struct labels labels_of_container(const struct row *row, unsigned keys);
