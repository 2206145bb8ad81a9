#include "cmd/run/batch.h"

#include "base/duration.h"
#include "cmd/run/session.h"
#include "metric/require.h"
#include "metric/rollup.h"
#include "view/print/neighbours.h"

/* Totals are gathered as the run goes, which bounds memory and notices a CPU that returns. */
#define GATHER_NS NS_PER_S

struct batch {
    const struct batch_options *options;
    FILE *out;
    struct rollup *rollup;
    struct printer *printer;
    struct neighbour_printer *neighbours;
    uint64_t printed;
};

static int batch_open(struct batch *batch, const struct layout *layout, struct failure *failure)
{
    const struct batch_options *options = batch->options;
    const struct view_options *view = &options->view;
    int error;

    batch->rollup = rollup_new(layout, view->print.keys);
    if ((error = rollup_filter(batch->rollup, view->comm, failure)) ||
        (error = view_options_open_output(view, options->count.command, &batch->out, failure)))
        return error;
    if (options->neighbours)
        batch->neighbours = neighbour_printer_new(batch->out, &view->print);
    /* A CSV file has one shape, so there the neighbours take the tasks' place. */
    if (options->neighbours && view->print.format->one_table)
        return 0;
    return printer_new(&batch->printer, batch->out, layout, &view->print, failure);
}

static int batch_close(struct batch *batch, int error, struct failure *failure)
{
    if (!error && batch->printer)
        error = printer_finish(batch->printer, failure);
    neighbour_printer_free(batch->neighbours);
    printer_free(batch->printer);
    rollup_free(batch->rollup);
    return view_options_close_output(batch->out, error);
}

static int print_sums(struct batch *batch, struct failure *failure)
{
    const struct snapshot *sums = rollup_result(batch->rollup);
    int error = batch->printer ? printer_print(batch->printer, sums, failure) : 0;

    if (!error && batch->neighbours)
        error = neighbour_printer_print(batch->neighbours, failure);
    if (!error)
        error = require_metrics(batch->options->count.require, sums->layout, sums->total, failure);
    rollup_clear(batch->rollup);
    return error;
}

static int take_snapshot(struct snapshot *snapshot, void *context, struct failure *failure)
{
    struct batch *batch = context;

    rollup_add(batch->rollup, snapshot);
    if (batch->neighbours)
        neighbour_printer_add(batch->neighbours, snapshot);
    if (!batch->options->interval_ns)
        return 0;

    int error = print_sums(batch, failure);

    return error ? error : ++batch->printed == batch->options->intervals;
}

int batch_run(struct batch_options *options)
{
    struct batch batch = {.options = options};
    struct session *session = NULL;
    struct failure failure;

    options->count.live.keys = view_options_keys(&options->view);
    if (options->neighbours)
        options->count.live.keys |= KEY_CGROUP | KEY_CONTAINER;

    int error = session_open(&session, &options->count, &failure);
    struct source *source = error ? NULL : session_source(session);

    if (!error && options->neighbours &&
        !(error = source->ops->start_neighbours(source, 0, &failure)))
        error = session_drop_counts(session, &failure);
    if (!error)
        error = batch_open(&batch, source->layout, &failure);
    if (!error)
        error = session_run(session, options->interval_ns ? options->interval_ns : GATHER_NS,
                            take_snapshot, &batch, &failure);
    if (!error && !options->interval_ns)
        error = print_sums(&batch, &failure);
    error = batch_close(&batch, error, &failure);

    int status = session_status(session, &options->count, error, &failure);

    session_close(session);
    return status;
}

int batch_replay(const struct batch_options *options, struct source *recording,
                 struct failure *failure)
{
    struct batch batch = {.options = options};
    struct snapshot *snapshot;
    int result = batch_open(&batch, recording->layout, failure);

    while (!result && (result = recording->ops->next(recording, &snapshot, failure)) > 0) {
        warnings_print(&recording->warnings);
        result = take_snapshot(snapshot, &batch, failure);
        snapshot_free(snapshot);
    }
    return batch_close(&batch, result < 0 ? result : 0, failure);
}
