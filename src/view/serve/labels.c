#include "view/serve/labels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "metric/metric.h"

void labels_add(char **labels, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    /* The format would allow control characters, but people read it with curl. */
    char *text = text_for_terminal(value);
    size_t length = strlen(*labels);

    *labels =
        memory_resize(*labels, length + strlen(name) + 2 * strlen(text) + sizeof(",=\"\""), 1);
    char *out = *labels + length;

    out += sprintf(out, "%s%s=\"", length ? "," : "", name);
    for (const char *in = text; *in; in++) {
        if (*in == '"' || *in == '\\')
            *out++ = '\\';
        *out++ = *in;
    }
    sprintf(out, "\"");
    free(text);
}

static void add_number(char **labels, const char *name, int number)
{
    char text[sizeof("-2147483648")];

    snprintf(text, sizeof(text), "%d", number);
    labels_add(labels, name, text);
}

static void add_task(char **labels, const struct row *row, unsigned keys)
{
    if (keys & (KEY_THREAD | KEY_PROCESS | KEY_POOL))
        add_number(labels, "pid", row->who.pid);
    if (keys & KEY_THREAD)
        add_number(labels, "tid", row->who.tid);
    if (keys & (KEY_THREAD | KEY_COMM))
        labels_add(labels, "comm", row->who.comm);
    else if (keys & KEY_PROCESS)
        labels_add(labels, "comm", row->who.process_comm);
    if (keys & KEY_POOL) {
        char *pool = row_name(row, KEY_POOL);

        labels_add(labels, "pool", pool);
        free(pool);
    }
}

char *labels_identifying(const struct row *row, unsigned keys)
{
    char *labels = memory_strdup("");

    if (row->type != ROW_TASK) {
        labels_add(&labels, "type", row_type_name(row->type));
        return labels;
    }
    add_task(&labels, row, keys);
    if (keys & KEY_CPU)
        add_number(&labels, "cpu", row->who.last_cpu);
    if (keys & KEY_CGROUP)
        labels_add(&labels, "cgroup", row->who.cgroup);
    if (keys & KEY_CONTAINER)
        labels_add(&labels, "container_id", row->who.container_id);
    return labels;
}

void labels_add_container_names(char **labels, const struct row *row, unsigned keys)
{
    if (!(keys & KEY_CONTAINER))
        return;
    labels_add(labels, "container", row->who.container);
    labels_add(labels, "pod", row->who.pod);
    labels_add(labels, "namespace", row->who.pod_namespace);
}
