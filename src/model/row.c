#include "model/row.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define HASH_ID_LENGTH 64
#define SHORT_ID_LENGTH 12 /* as the container runtimes print it */

struct row *row_new(const struct layout *layout, enum row_type type)
{
    struct row *row = memory_new(1, sizeof(*row) + layout->reading_count * sizeof(struct reading) +
                                        (layout->region ? sizeof(struct call_lengths) : 0));

    row->type = type;
    return row;
}

struct call_lengths *row_call_lengths(const struct row *row, const struct layout *layout)
{
    return (struct call_lengths *)(row->readings + layout->reading_count);
}

bool row_calls_are_too_short(const struct row *row)
{
    return row->usage.wall_ns < 2 * row->usage.probe_ns;
}

uint64_t usage_get(const struct usage *usage, size_t offset)
{
    return *(const uint64_t *)((const char *)usage + offset);
}

void row_add(struct row *sum, const struct row *row, const struct layout *layout)
{
    sum->flags |= row->flags;
    for (size_t offset = 0; offset < sizeof(struct usage); offset += sizeof(uint64_t))
        *(uint64_t *)((char *)&sum->usage + offset) += usage_get(&row->usage, offset);
    sum->pieces.own += row->pieces.own;
    sum->pieces.shared += row->pieces.shared;
    for (size_t i = 0; i < layout->reading_count; i++) {
        sum->readings[i].count += row->readings[i].count;
        sum->readings[i].enabled_ns += row->readings[i].enabled_ns;
        sum->readings[i].running_ns += row->readings[i].running_ns;
        /* A region's errors come from one measurement of the probes, so they add up in full. */
        sum->readings[i].variance +=
            row->readings[i].variance +
            (layout->region ? 2 * sqrt(sum->readings[i].variance * row->readings[i].variance) : 0);
        sum->readings[i].squares += row->readings[i].squares;
    }
    if (!layout->region)
        return;
    histogram_merge(&row_call_lengths(sum, layout)->ns, &row_call_lengths(row, layout)->ns);
    histogram_merge(&row_call_lengths(sum, layout)->cycles, &row_call_lengths(row, layout)->cycles);
}

size_t row_pool_length(const char *comm)
{
    size_t length = strlen(comm);

    while (length && isdigit((unsigned char)comm[length - 1]))
        length--;
    return length;
}

const char *row_type_name(enum row_type type)
{
    static const char *const names[] = {
        [ROW_TASK] = "row",        [ROW_OTHER] = "other", [ROW_UNATTRIBUTED] = "unattributed",
        [ROW_OUTSIDE] = "outside", [ROW_IDLE] = "idle",   [ROW_TOTAL] = "total",
    };

    return names[type];
}

const char *row_line_type(const struct row *row, const struct layout *layout)
{
    if (!layout->region)
        return row_type_name(row->type);
    return row->type == ROW_TASK    ? "region"
           : row->type == ROW_OTHER ? "region_other"
                                    : "region_total";
}

const char *row_comm(const struct row *row, unsigned keys)
{
    return keys & (KEY_THREAD | KEY_COMM) ? row->who.comm : row->who.process_comm;
}

static char *task_name(const struct identity *who, unsigned keys)
{
    size_t pool = row_pool_length(who->comm);

    if (keys & (KEY_THREAD | KEY_COMM))
        return memory_strdup(who->comm);
    if (keys & KEY_POOL)
        return memory_printf("%.*s%s", (int)pool, who->comm, who->comm[pool] ? "*" : "");
    return keys & KEY_PROCESS ? memory_strdup(who->process_comm) : NULL;
}

char *row_short_id(const char *id)
{
    bool is_hash = strlen(id) == HASH_ID_LENGTH && !id[strspn(id, "0123456789abcdef")];

    return is_hash ? memory_printf("%.*s", SHORT_ID_LENGTH, id) : memory_strdup(id);
}

static char *container_name(const struct identity *who)
{
    if (!who->container_id)
        return memory_strdup("[host]");
    char *name = who->container ? memory_strdup(who->container) : row_short_id(who->container_id);

    if (!who->pod)
        return name;
    char *path = memory_printf("%s%s%s/%s", who->pod_namespace ? who->pod_namespace : "",
                               who->pod_namespace ? "/" : "", who->pod, name);

    free(name);
    return path;
}

/* Takes both; either may be NULL. */
static char *join(char *first, const char *word, char *second)
{
    if (!first || !second)
        return first ? first : second;
    char *both = memory_printf("%s %s %s", first, word, second);

    free(first);
    free(second);
    return both;
}

char *row_name(const struct row *row, unsigned keys)
{
    const struct identity *who = &row->who;

    if (row->type != ROW_TASK)
        return memory_printf("[%s]", row_type_name(row->type));
    char *name = task_name(who, keys);

    if (keys & KEY_USER)
        name = join(name, "of", memory_strdup(who->user ?: "[unknown]"));
    if (keys & KEY_CONTAINER)
        name = join(name, "in", container_name(who));
    if (keys & KEY_CGROUP)
        name = join(name, "in", memory_strdup(who->cgroup ? who->cgroup : "[unknown]"));
    return name ? name : memory_printf("cpu%d", who->last_cpu);
}
