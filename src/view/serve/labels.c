#include "view/serve/labels.h"

#include <libiberty/hashtab.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void labels_add(struct labels *labels, const char *name, const char *value)
{
    /* Prometheus would allow control characters, but people read the page with curl. */
    if (value && *value && labels->count < LABELS_MAX)
        labels->pairs[labels->count++] = (struct label){name, text_for_terminal(value)};
}

void labels_release(struct labels *labels)
{
    while (labels->count)
        free(labels->pairs[--labels->count].value);
}

bool labels_equal(const struct labels *a, const struct labels *b)
{
    bool equal = a->count == b->count;

    for (size_t i = 0; equal && i < a->count; i++)
        equal = !strcmp(a->pairs[i].name, b->pairs[i].name) &&
                !strcmp(a->pairs[i].value, b->pairs[i].value);
    return equal;
}

uint32_t labels_hash(const struct labels *labels)
{
    uint32_t hash = 0;

    for (size_t i = 0; i < labels->count; i++)
        hash = hash * 31 + htab_hash_string(labels->pairs[i].value);
    return hash;
}

static void add_number(struct labels *labels, const char *name, int number)
{
    char text[sizeof("-2147483648")];

    snprintf(text, sizeof(text), "%d", number);
    labels_add(labels, name, text);
}

static void add_task(struct labels *labels, const struct row *row, unsigned keys)
{
    if (keys & KEYS_OF_ONE_PROCESS)
        add_number(labels, "pid", row->who.pid);
    if (keys & KEY_THREAD)
        add_number(labels, "tid", row->who.tid);
    if (keys & (KEY_THREAD | KEY_COMM | KEY_PROCESS))
        labels_add(labels, "comm", row_comm(row, keys));
    if (keys & KEY_POOL) {
        char *pool = row_name(row, KEY_POOL);

        labels_add(labels, "pool", pool);
        free(pool);
    }
}

struct labels labels_identifying(const struct row *row, unsigned keys)
{
    struct labels labels = {0};

    if (row->type != ROW_TASK) {
        labels_add(&labels, "type", row_type_name(row->type));
        return labels;
    }
    add_task(&labels, row, keys);
    if (keys & KEY_CPU)
        add_number(&labels, "cpu", row->who.last_cpu);
    if (keys & KEY_USER)
        labels_add(&labels, "user", row->who.user);
    if (keys & KEY_CGROUP)
        labels_add(&labels, "cgroup", row->who.cgroup);
    if (keys & KEY_CONTAINER)
        labels_add(&labels, "container_id", row->who.container_id);
    return labels;
}

struct labels labels_of_container(const struct row *row, unsigned keys)
{
    struct labels labels = {0};

    if (keys & KEY_CONTAINER) {
        labels_add(&labels, "container", row->who.container);
        labels_add(&labels, "pod", row->who.pod);
        labels_add(&labels, "namespace", row->who.pod_namespace);
    }
    labels_add(&labels, "cmdline", row->who.cmdline);
    return labels;
}
