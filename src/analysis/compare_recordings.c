#include "analysis/compare_recordings.h"

#include <libiberty/hashtab.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/profile_summary.h"
#include "base/duration.h"
#include "base/memory.h"
#include "metric/rollup.h"

const struct figure_name figure_names[FIGURE_COUNT] = {
    [FIGURE_CPU] = {"cpu_ns", "TIME", UNIT_NS},
    [FIGURE_WAIT] = {"wait_ns", "WAIT", UNIT_NS},
    [FIGURE_INSTRUCTIONS] = {"instructions", "INSTR", UNIT_COUNT},
    [FIGURE_IPC] = {"ipc", "IPC", UNIT_RATIO},
};

/* Takes the name. */
static struct task_contrast *task_new(const struct contrast *contrast, char *name,
                                      enum row_type type)
{
    struct task_contrast *task = memory_new(1, sizeof(*task));

    task->name = name;
    for (enum side side = OLD; side < SIDES; side++)
        task->rows[side] = row_new(contrast->layouts[side], type);
    return task;
}

static void task_free(struct task_contrast *task)
{
    free(task->rows[OLD]);
    free(task->rows[NEW]);
    free(task->name);
    free(task);
}

static int task_is_named(const void *task, const void *name)
{
    return !strcmp(((const struct task_contrast *)task)->name, name);
}

static hashval_t hash_task(const void *task)
{
    return htab_hash_string(((const struct task_contrast *)task)->name);
}

static void add_row(struct contrast *contrast, htab_t by_name, enum side side,
                    const struct row *row, unsigned keys)
{
    if (!row)
        return;
    char *name = row_name(row, keys);
    void **slot = htab_find_slot_with_hash(by_name, name, htab_hash_string(name), INSERT);
    struct task_contrast *task = *slot;

    if (task) {
        free(name);
    } else {
        task = *slot = task_new(contrast, name, ROW_TASK);
        contrast->tasks = memory_grow(contrast->tasks, contrast->task_count,
                                      &contrast->task_capacity, sizeof(task));
        contrast->tasks[contrast->task_count++] = task;
    }
    row_add(task->rows[side], row, contrast->layouts[side]);
}

static int read_side(struct contrast *contrast, htab_t by_name, enum side side,
                     struct source *source, const struct contrast_options *options,
                     struct failure *failure)
{
    struct snapshot *snapshot;
    struct rollup *rollup;
    int result = rollup_new(&rollup, source->layout, options->keys, NULL, failure);

    if (result)
        return result;
    while ((result = source->ops->next(source, &snapshot, failure)) > 0) {
        rollup_add(rollup, snapshot);
        if (!profile_merge(contrast->profiles[side], snapshot->profile, NULL, NULL) &&
            !contrast->functions_missing)
            contrast->functions_missing =
                memory_printf("the %s recording changes its sampled event", side_names[side]);
        snapshot_free(snapshot);
    }
    const struct snapshot *sum = rollup_result(rollup);

    for (size_t i = 0; i < sum->row_count; i++)
        add_row(contrast, by_name, side, sum->rows[i], options->keys);
    add_row(contrast, by_name, side, sum->other, options->keys);
    add_row(contrast, by_name, side, sum->unattributed, options->keys);
    row_add(contrast->total->rows[side], sum->total, source->layout);
    contrast->duration_ns[side] = sum->interval_ns;
    rollup_free(rollup);
    if (!result && !contrast->duration_ns[side])
        return fail(failure, ENODATA, "the %s recording covers no time", side_names[side]);
    return result;
}

static double scale_of(const struct contrast *contrast, enum side side)
{
    return contrast->per_second ? NS_PER_S / (double)contrast->duration_ns[side] : 1;
}

static void measure_task(const struct contrast *contrast, struct task_contrast *task)
{
    for (enum side side = OLD; side < SIDES; side++) {
        const struct layout *layout = contrast->layouts[side];
        const struct row *row = task->rows[side];
        struct value *figures = task->figures[side];
        struct measures measures;

        measure_row(&measures, layout, row, contrast->duration_ns[side]);
        figures[FIGURE_CPU] = measure_cpu_time(row);
        figures[FIGURE_WAIT] =
            (struct value){.number = (double)row->usage.wait_ns, .missing = layout->wait_missing};
        figures[FIGURE_INSTRUCTIONS] = measure_instructions(layout, row, ALL_KINDS);
        figures[FIGURE_INSTRUCTIONS].flags |= measures.flags & FLAG_IMPLAUSIBLE;
        figures[FIGURE_IPC] = measures.ipc;
        for (enum task_figure figure = 0; figure < FIGURE_COUNT; figure++)
            if (figure_names[figure].unit != UNIT_RATIO)
                figures[figure].number *= scale_of(contrast, side);
    }
}

static int by_cpu_change(const void *left, const void *right)
{
    const struct task_contrast *a = *(struct task_contrast *const *)left;
    const struct task_contrast *b = *(struct task_contrast *const *)right;
    double lead = fabs(a->figures[NEW][FIGURE_CPU].number - a->figures[OLD][FIGURE_CPU].number) -
                  fabs(b->figures[NEW][FIGURE_CPU].number - b->figures[OLD][FIGURE_CPU].number);

    return lead ? (lead < 0) - (lead > 0) : strcmp(a->name, b->name);
}

static char *why_no_functions(struct profile *const profiles[SIDES])
{
    for (enum side side = OLD; side < SIDES; side++) {
        struct function_summary summary = profile_summarize_functions(profiles[side]);

        free(summary.entries);
        if (!summary.total.samples || !summary.total.period)
            return memory_printf("the %s recording has no samples", side_names[side]);
    }
    if (strcmp(profiles[OLD]->setup.event, profiles[NEW]->setup.event) != 0)
        return memory_printf("one recording sampled %s, and the other %s",
                             profiles[OLD]->setup.event, profiles[NEW]->setup.event);
    return NULL;
}

static void rank(struct contrast *contrast)
{
    double scales[SIDES] = {scale_of(contrast, OLD), scale_of(contrast, NEW)};

    measure_task(contrast, contrast->total);
    for (size_t i = 0; i < contrast->task_count; i++)
        measure_task(contrast, contrast->tasks[i]);
    if (contrast->task_count)
        qsort(contrast->tasks, contrast->task_count, sizeof(*contrast->tasks), by_cpu_change);
    if (!contrast->functions_missing)
        contrast->functions_missing = why_no_functions(contrast->profiles);
    if (!contrast->functions_missing)
        contrast->functions =
            function_contrasts_of(contrast->profiles, scales, contrast->confidence);
}

static bool is_of_command(const struct layout *layout)
{
    return layout->target && strstr(layout->target, "command ") == layout->target;
}

int contrast_new(struct contrast **result, struct source *const sources[SIDES],
                 const struct contrast_options *options, struct failure *failure)
{
    struct contrast *contrast = memory_new(1, sizeof(*contrast));
    htab_t by_name = htab_create_alloc(64, hash_task, task_is_named, NULL, memory_new, free);
    bool commands = true;
    int error = 0;

    for (enum side side = OLD; side < SIDES; side++) {
        contrast->layouts[side] = sources[side]->layout;
        contrast->profiles[side] = profile_new();
        commands &= is_of_command(sources[side]->layout);
    }
    contrast->per_second = options->scale ? options->scale == SCALE_PER_SECOND : !commands;
    contrast->confidence = options->confidence;
    contrast->total = task_new(contrast, memory_strdup("[total]"), ROW_TOTAL);
    for (enum side side = OLD; !error && side < SIDES; side++)
        error = read_side(contrast, by_name, side, sources[side], options, failure);
    htab_delete(by_name);
    if (error) {
        contrast_free(contrast);
        return error;
    }
    rank(contrast);
    *result = contrast;
    return 0;
}

void contrast_free(struct contrast *contrast)
{
    if (!contrast)
        return;
    for (size_t i = 0; i < contrast->task_count; i++)
        task_free(contrast->tasks[i]);
    task_free(contrast->total);
    free(contrast->tasks);
    free(contrast->functions.entries);
    free(contrast->functions_missing);
    profile_free(contrast->profiles[OLD]);
    profile_free(contrast->profiles[NEW]);
    free(contrast);
}
