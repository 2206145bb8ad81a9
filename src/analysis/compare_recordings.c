#include "analysis/compare_recordings.h"

#include <libiberty/hashtab.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "metric/columns.h"
#include "metric/rollup.h"

static void add_column(struct recording_comparison *comparison, const struct metric *metric)
{
    *memory_append(comparison->columns, comparison->column_count, comparison->column_capacity) =
        *metric;
}

/* Takes the name. */
static struct task_comparison *task_new(const struct recording_comparison *comparison, char *name,
                                        enum row_type type)
{
    struct task_comparison *task = memory_new(1, sizeof(*task));

    task->name = name;
    for (enum side side = OLD; side < SIDES; side++) {
        task->rows[side] = row_new(comparison->layouts[side], type);
        task->figures[side] = memory_new(comparison->column_count, sizeof(struct value));
    }
    return task;
}

static void task_free(struct task_comparison *task)
{
    free(task->rows[OLD]);
    free(task->rows[NEW]);
    free(task->figures[OLD]);
    free(task->figures[NEW]);
    free(task->name);
    free(task);
}

static int task_is_named(const void *task, const void *name)
{
    return !strcmp(((const struct task_comparison *)task)->name, name);
}

static hashval_t hash_task(const void *task)
{
    return htab_hash_string(((const struct task_comparison *)task)->name);
}

static void add_row(struct recording_comparison *comparison, htab_t by_name, enum side side,
                    const struct row *row, unsigned keys)
{
    if (!row)
        return;
    char *name = row_name(row, keys);
    void **slot = htab_find_slot_with_hash(by_name, name, htab_hash_string(name), INSERT);
    struct task_comparison *task = *slot;

    if (task) {
        free(name);
    } else {
        task = *slot = task_new(comparison, name, ROW_TASK);
        *memory_append(comparison->tasks, comparison->task_count, comparison->task_capacity) = task;
    }
    row_add(task->rows[side], row, comparison->layouts[side]);
}

static int read_side(struct recording_comparison *comparison, htab_t by_name, enum side side,
                     struct source *source, const struct compare_recordings_options *options,
                     struct failure *failure)
{
    struct snapshot *snapshot;
    struct rollup *rollup = rollup_new(source->layout, options->keys);
    int result;

    while ((result = source->ops->next(source, &snapshot, failure)) > 0) {
        rollup_add(rollup, snapshot);
        if (!profile_merge(comparison->profiles[side], snapshot->profile, NULL, NULL) &&
            !comparison->functions_missing)
            comparison->functions_missing =
                memory_printf("the %s recording changes its sampled event", side_names[side]);
        snapshot_free(snapshot);
    }
    const struct snapshot *sum = rollup_result(rollup);

    for (size_t i = 0; i < sum->row_count; i++)
        add_row(comparison, by_name, side, sum->rows[i], options->keys);
    add_row(comparison, by_name, side, sum->other, options->keys);
    add_row(comparison, by_name, side, sum->unattributed, options->keys);
    row_add(comparison->total->rows[side], sum->total, source->layout);
    comparison->duration_ns[side] = sum->interval_ns;
    rollup_free(rollup);
    if (!result && !comparison->duration_ns[side])
        return fail(failure, ENODATA, "the %s recording covers no time", side_names[side]);
    return result;
}

static double scale_of(const struct recording_comparison *comparison, enum side side)
{
    return comparison->per_second ? NS_PER_S / (double)comparison->duration_ns[side] : 1;
}

static void measure_task(const struct recording_comparison *comparison,
                         struct task_comparison *task)
{
    for (enum side side = OLD; side < SIDES; side++) {
        struct measures measures;

        measure_row(&measures, comparison->layouts[side], task->rows[side],
                    comparison->duration_ns[side]);
        for (size_t i = 0; i < comparison->column_count; i++) {
            task->figures[side][i] = metric_value(&comparison->columns[i], &measures);
            if (comparison->columns[i].traits & TRAIT_ADDITIVE)
                task->figures[side][i].number *= scale_of(comparison, side);
        }
    }
}

static int by_cpu_change(const void *left, const void *right)
{
    const struct task_comparison *a = *(struct task_comparison *const *)left;
    const struct task_comparison *b = *(struct task_comparison *const *)right;
    double lead = fabs(a->figures[NEW][FIGURE_CPU].number - a->figures[OLD][FIGURE_CPU].number) -
                  fabs(b->figures[NEW][FIGURE_CPU].number - b->figures[OLD][FIGURE_CPU].number);

    return lead ? (lead < 0) - (lead > 0) : strcmp(a->name, b->name);
}

static char *why_no_functions(struct profile *const profiles[SIDES])
{
    for (enum side side = OLD; side < SIDES; side++) {
        struct profile_weight total = profile_total(profiles[side]);

        if (!total.samples || !total.period)
            return memory_printf("the %s recording has no samples", side_names[side]);
    }
    if (strcmp(profiles[OLD]->setup.event, profiles[NEW]->setup.event) != 0)
        return memory_printf("one recording sampled %s, and the other %s",
                             profiles[OLD]->setup.event, profiles[NEW]->setup.event);
    return NULL;
}

static void rank(struct recording_comparison *comparison)
{
    double scales[SIDES] = {scale_of(comparison, OLD), scale_of(comparison, NEW)};

    measure_task(comparison, comparison->total);
    for (size_t i = 0; i < comparison->task_count; i++)
        measure_task(comparison, comparison->tasks[i]);
    if (comparison->task_count)
        qsort(comparison->tasks, comparison->task_count, sizeof(*comparison->tasks), by_cpu_change);
    if (!comparison->functions_missing)
        comparison->functions_missing = why_no_functions(comparison->profiles);
    if (!comparison->functions_missing)
        comparison->functions =
            compare_functions(comparison->profiles, scales, comparison->confidence);
}

int compare_recordings_new(struct recording_comparison **result,
                           struct source *const sources[SIDES],
                           const struct compare_recordings_options *options,
                           struct failure *failure)
{
    struct recording_comparison *comparison = memory_new(1, sizeof(*comparison));
    htab_t by_name = htab_create_alloc(64, hash_task, task_is_named, NULL, memory_new, free);
    bool commands = true;
    int error = 0;

    for (enum side side = OLD; side < SIDES; side++) {
        comparison->layouts[side] = sources[side]->layout;
        comparison->profiles[side] = profile_new();
        commands &= sources[side]->layout->target_is_command;
    }
    for (const struct metric *metric = plain_metrics; metric->name; metric++)
        if (metric->traits & TRAIT_COMPARED && metric_applies(metric, sources[OLD]->layout) &&
            metric_applies(metric, sources[NEW]->layout))
            add_column(comparison, metric);
    add_column(comparison, &instructions_metric);
    add_column(comparison, &ipc_metric);
    comparison->per_second = options->scale ? options->scale == SCALE_PER_SECOND : !commands;
    comparison->confidence = options->confidence;
    comparison->total = task_new(comparison, memory_strdup("[total]"), ROW_TOTAL);
    for (enum side side = OLD; !error && side < SIDES; side++)
        error = read_side(comparison, by_name, side, sources[side], options, failure);
    htab_delete(by_name);
    if (error) {
        compare_recordings_free(comparison);
        return error;
    }
    rank(comparison);
    *result = comparison;
    return 0;
}

void compare_recordings_free(struct recording_comparison *comparison)
{
    if (!comparison)
        return;
    for (size_t i = 0; i < comparison->task_count; i++)
        task_free(comparison->tasks[i]);
    task_free(comparison->total);
    free(comparison->tasks);
    free(comparison->columns);
    free(comparison->functions.entries);
    free(comparison->functions_missing);
    profile_free(comparison->profiles[OLD]);
    profile_free(comparison->profiles[NEW]);
    free(comparison);
}
