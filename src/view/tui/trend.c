#include "view/tui/trend.h"

#include <libiberty/hashtab.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "metric/measure.h"
#include "view/tui/task_ref.h"

/* Rows share a scale, so that they can be compared, unless one of them goes above it. */
#define FULL_IPC 2.0

struct trend_line {
    struct task_ref *task;
    float levels[TREND_LENGTH]; /* by interval, modulo the length */
};

struct trend {
    unsigned keys;
    htab_t lines;
    size_t held[TREND_LENGTH]; /* the interval in each slot, plus one */
    size_t slot;               /* the one being replaced */
};

static hashval_t hash_line(const void *entry)
{
    const struct task_ref *task = ((const struct trend_line *)entry)->task;

    return identity_hash(&task->who, task->keys);
}

static int line_is_of_row(const void *entry, const void *row)
{
    return task_ref_covers(((const struct trend_line *)entry)->task, row);
}

static void free_line(void *entry)
{
    task_ref_free(((struct trend_line *)entry)->task);
    free(entry);
}

struct trend *trend_new(unsigned keys)
{
    struct trend *trend = memory_new(1, sizeof(*trend));

    trend->keys = keys;
    trend->lines = htab_create_alloc(64, hash_line, line_is_of_row, free_line, memory_new, free);
    return trend;
}

void trend_free(struct trend *trend)
{
    if (!trend)
        return;
    htab_delete(trend->lines);
    free(trend);
}

static void **find(const struct trend *trend, const struct row *row, enum insert_option insert)
{
    return htab_find_slot_with_hash(trend->lines, row, identity_hash(&row->who, trend->keys),
                                    insert);
}

static int clear_slot(void **entry, void *context)
{
    struct trend *trend = context;
    struct trend_line *line = *entry;

    line->levels[trend->slot] = NAN;
    for (size_t i = 0; i < TREND_LENGTH; i++) {
        if (!isnan(line->levels[i]))
            return 1;
    }
    htab_clear_slot(trend->lines, entry);
    return 1;
}

static double level_of(const struct snapshot *snapshot, const struct row *row)
{
    struct measures measures;

    if (snapshot->layout->ipc_missing.text)
        return (double)row->usage.cpu_ns / (double)snapshot->interval_ns;
    measure_row(&measures, snapshot->layout, row, snapshot->interval_ns);
    return measures.ipc.missing ? NAN : measures.ipc.number / FULL_IPC;
}

static void add_row(struct trend *trend, const struct snapshot *snapshot, const struct row *row)
{
    void **entry = find(trend, row, INSERT);
    struct trend_line *line = *entry;

    if (!line) {
        *entry = line = memory_new(1, sizeof(*line));
        line->task = task_ref_new(row, trend->keys);
        for (size_t i = 0; i < TREND_LENGTH; i++)
            line->levels[i] = NAN;
    }
    line->levels[trend->slot] = (float)level_of(snapshot, row);
}

void trend_add(struct trend *trend, const struct snapshot *snapshot, size_t interval)
{
    trend->slot = interval % TREND_LENGTH;
    trend->held[trend->slot] = interval + 1;
    htab_traverse(trend->lines, clear_slot, trend);
    for (size_t i = 0; i < snapshot->row_count; i++)
        add_row(trend, snapshot, snapshot->rows[i]);
    add_row(trend, snapshot, snapshot->total);
}

bool trend_has(const struct trend *trend, size_t interval)
{
    return trend->held[interval % TREND_LENGTH] == interval + 1;
}

void trend_get(const struct trend *trend, const struct row *row, size_t last, double *levels,
               size_t count)
{
    void **entry = find(trend, row, NO_INSERT);
    const struct trend_line *line = entry ? *entry : NULL;
    double peak = 1;

    for (size_t i = 0; i < count; i++) {
        size_t age = count - 1 - i;
        bool known = line && age <= last && trend_has(trend, last - age);

        levels[i] = known ? line->levels[(last - age) % TREND_LENGTH] : NAN;
        peak = fmax(peak, levels[i]);
    }
    for (size_t i = 0; i < count; i++)
        levels[i] /= peak;
}
