#include <sys/param.h>
#include <unistd.h>

#include "base/duration.h"
#include "cmd/commands.h"
#include "cmd/run/batch.h"
#include "cmd/run/session.h"
#include "metric/rollup.h"
#include "recording/recording.h"
#include "view/print/progress_line.h"
#include "view/tui/tui.h"

enum {
    OPTION_REPLAY = 0x100
};

struct top_options {
    struct batch_options batch;
    struct time_range range;
    const char *replay;
    bool plain;
};

static const struct argp_option top_table[] = {
    {"delay", 'd', "SECS", 0, "The time between updates (1)", 1},
    {"iterations", 'n', "COUNT", 0, "Stop after this many updates", 0},
    {"threads", 'H', NULL, 0, "A row for each thread", 0},
    {"batch", 'b', NULL, 0, "Plain text, as when not on a terminal", 0},
    {"stdio", 0, NULL, OPTION_ALIAS, NULL, 0},
    {"replay", OPTION_REPLAY, "FILE", 0, "Step through a recording, which needs no privileges", 0},
    {0},
};

static void check_together(const struct top_options *options)
{
    const struct count_options *count = &options->batch.count;

    if (options->replay &&
        (count->command || count_options_have_target(count) || count->live.events))
        options_refuse("--replay shows what was recorded, so it takes no target, command or "
                       "events; --comm picks tasks by name");
    if (!options->replay &&
        (options->range.from.anchor != TIME_UNSET || options->range.to.anchor != TIME_UNSET))
        options_refuse("--from and --to pick part of a recording, so they need --replay FILE");
}

static error_t parse_top(int key, char *arg, struct argp_state *state)
{
    struct top_options *options = state->input;
    struct batch_options *batch = &options->batch;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = state->child_inputs[1] = &batch->count;
        state->child_inputs[2] = state->child_inputs[3] = &batch->view;
        state->child_inputs[4] = &options->range;
        return 0;
    case 'd':
        batch->interval_ns = options_time("-d", arg, NS_PER_S);
        return 0;
    case 'n':
        batch->intervals = options_number("-n", arg, 1, UINT32_MAX);
        return 0;
    case 'H':
        batch->view.print.keys = KEY_THREAD;
        return 0;
    case 'b':
        options->plain = true;
        return 0;
    case OPTION_REPLAY:
        options->replay = arg;
        return 0;
    case ARGP_KEY_SUCCESS:
        check_together(options);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static bool is_interactive(const struct top_options *options)
{
    const struct view_options *view = &options->batch.view;

    return !options->plain && !view->output && view->print.format->for_people &&
           isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

static struct tui_options screen_options(const struct top_options *options)
{
    const struct batch_options *batch = &options->batch;

    return (struct tui_options){
        .interval_ns = batch->interval_ns,
        .keys = batch->view.print.keys,
        .sort = batch->view.print.sort,
        .comm = batch->view.comm,
        .limit = MAX(batch->view.print.limit, 0),
        .count = batch->intervals,
    };
}

static int replay(const struct top_options *options)
{
    struct tui_options screen = screen_options(options);
    struct source *recording;
    struct failure failure;

    progress_line_start();
    if (recording_open(&recording, options->replay, &options->range, &failure))
        return failure_report(&failure);
    progress_line_stop();
    int error = rollup_check_keys(recording, view_options_keys(&options->batch.view), &failure)
                    ?: recording_add_metrics(recording, &options->batch.count.metrics, &failure);

    if (!error)
        error = is_interactive(options) ? tui_run(recording, &screen, &failure)
                                        : batch_replay(&options->batch, recording, &failure);
    warnings_print(&recording->warnings);
    recording->ops->close(recording);
    return error ? failure_report(&failure) : 0;
}

static bool is_over(void *session)
{
    return session_is_over(session);
}

static int watch(struct top_options *options)
{
    struct count_options *count = &options->batch.count;
    struct tui_options screen = screen_options(options);
    struct session *session = NULL;
    struct failure failure;

    /* The screen regroups as the user asks. */
    count->live.keys = screen.keys | KEY_THREAD | KEY_CGROUP | KEY_CONTAINER;
    count->live.extras |= EXTRA_COMMAND_LINE;
    count->live.watches_cpus = true;

    int error = count->command ? held_output_open(&screen.output, &failure) : 0;

    if (screen.output)
        count->streams =
            (struct child_streams){STREAMS_OFF_TERMINAL, held_output_write_end(screen.output)};
    if (!error)
        error = session_open(&session, count, &failure);
    if (!error && !(error = session_begin(session, &failure))) {
        screen.finished = is_over;
        screen.context = session;
        error = tui_run(session_source(session), &screen, &failure);
        session_end(session);
    }
    held_output_close(screen.output);

    int status = session_status(session, count, error, &failure);

    session_close(session);
    return status;
}

int top_main(int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &count_argp}, {.argp = &command_argp},
                                                 {.argp = &rows_argp},  {.argp = &format_argp},
                                                 {.argp = &range_argp}, {0}};
    static const struct argp argp = {
        .options = top_table,
        .parser = parse_top,
        .args_doc = "[-- COMMAND [ARG...]]",
        .doc =
            "Show each task's CPU time, IPC and topdown, live. '?' on the screen lists the keys.",
        .children = children,
        .help_filter = view_options_help,
    };
    struct top_options options = {.batch.interval_ns = NS_PER_S};
    struct batch_options *batch = &options.batch;
    int status;

    count_options_init(&batch->count);
    view_options_init(&batch->view);
    batch->count.live.estimate = true;
    batch->count.live.extras = EXTRA_STATUS;
    batch->view.print.repeating = true;
    options_parse(&argp, argc, argv, &options);
    if (options.replay)
        status = replay(&options);
    else
        status = is_interactive(&options) ? watch(&options) : batch_run(batch);
    count_options_release(&batch->count);
    return status;
}
