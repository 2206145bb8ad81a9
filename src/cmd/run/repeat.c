#include "cmd/run/repeat.h"

#include "base/duration.h"
#include "metric/require.h"
#include "metric/rollup.h"
#include "view/print/records.h"
#include "view/print/runs.h"

/* Adds only what belongs to no task, so that memory doesn't grow with a command that forks. */
static int add_total(struct snapshot *snapshot, void *rollup, struct failure *failure)
{
    struct snapshot totals = *snapshot, regions[LAYOUT_MAX_REGIONS];

    (void)failure;
    totals.row_count = 0;
    for (size_t i = 0; i < snapshot->layout->region_count; i++) {
        regions[i] = *snapshot->regions[i];
        regions[i].row_count = 0;
        totals.regions[i] = &regions[i];
    }
    rollup_add(rollup, &totals);
    return 0;
}

static int judge_run(struct session *session, const struct count_options *options,
                     const struct snapshot *run, struct failure *failure)
{
    struct source *source = session_source(session);
    int status = session_status(session, options, 0, failure);

    if (status || session_interrupted(session))
        return status ? status : 128 + session_interrupted(session);
    if (source->ops->target_ended(source))
        return fail(failure, ESRCH, "the target ended before the runs did");
    return require_metrics(options->require, run->layout, run->total, failure);
}

int repeat_once(struct session *session, const struct count_options *options, char **command,
                struct runs *runs, struct failure *failure)
{
    struct rollup *rollup = rollup_new(session_source(session)->layout, KEY_PROCESS);
    int result = session_restart(session, command, failure);

    if (!result)
        result = session_run(session, NS_PER_S, add_total, rollup, failure);
    if (!result)
        result = judge_run(session, options, rollup_result(rollup), failure);
    if (!result && runs)
        runs_add(runs, rollup_result(rollup), session_elapsed_ns(session));
    rollup_free(rollup);
    return result;
}

static int run_and_print(struct session *session, const struct count_options *options,
                         const struct print_options *print, unsigned count, FILE *out,
                         struct failure *failure)
{
    const struct layout *layout = session_source(session)->layout;
    struct runs *runs = runs_new(layout);
    int result = 0;

    while (!result && runs->count < count)
        result = repeat_once(session, options, options->command, runs, failure);
    if (result > 0 && !session_interrupted(session))
        failure_warn("run %zu failed with status %d, so it is left out and was the last",
                     runs->count + 1, result);
    if (runs->count)
        runs_print(out, print, layout, runs);
    runs_free(runs);
    return result < 0 ? result : records_flush(out, failure);
}

int repeat_run(struct count_options *options, const struct view_options *view, unsigned runs)
{
    struct session *session = NULL;
    struct failure failure;
    FILE *out = NULL;

    if (view->print.keys != KEY_PROCESS || view->print.sort || view->comm)
        options_refuse("-r gives totals, so it can't go with --by, --sort or --comm");
    int error = session_open(&session, options, &failure);

    if (!error)
        error = view_options_open_output(view, true, &out, &failure);
    if (!error)
        error = run_and_print(session, options, &view->print, runs, out, &failure);
    error = view_options_close_output(out, error);
    int status = session_status(session, options, error, &failure);

    session_close(session);
    return status;
}
