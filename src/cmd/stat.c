#include "base/duration.h"
#include "cmd/commands.h"
#include "cmd/run/batch.h"
#include "cmd/run/repeat.h"

enum {
    OPTION_NEIGHBOURS = 0x100
};

struct stat_options {
    struct batch_options batch;
    unsigned runs;
    bool detailed;
};

static const struct argp_option stat_table[] = {
    {"interval", 'I', "MS", 0, "Print each interval's counts instead of the totals", 1},
    {"repeat", 'r', "N", 0, "Run the command N times, and give the mean and the spread", 0},
    {"detailed", 'd', NULL, 0, "Add GHz, and the miss rates of branches, caches and TLBs", 0},
    {"neighbours", OPTION_NEIGHBOURS, NULL, 0, "Show who held the CPU while the target waited", 0},
    {"neighbors", 0, NULL, OPTION_ALIAS | OPTION_HIDDEN, NULL, 0},
    {NULL, 'o', "FILE", 0, "The same as --output", 21},
    {0},
};

/* Cycles of one mode go with the time in that mode. */
static void add_details(struct count_options *count)
{
    struct live_options *live = &count->live;

    if (live->topdown_level < 0 && !live->events && !live->metrics)
        live->topdown_level = 1;
    options_add_metrics(&count->metrics, live->user_only     ? "ghz = cycles / user_ns"
                                         : live->kernel_only ? "ghz = cycles / system_ns"
                                                             : "ghz = cycles / cpu_ns");
    options_add_metrics(&count->metrics,
                        "branch_miss_percent = 100 * branch\\-misses / branches,"
                        "l1d_mpki = 1000 * L1\\-dcache\\-load\\-misses / instructions,"
                        "l1i_mpki = 1000 * L1\\-icache\\-load\\-misses / instructions,"
                        "llc_mpki = 1000 * LLC\\-load\\-misses / instructions,"
                        "dtlb_mpki = 1000 * dTLB\\-load\\-misses / instructions,"
                        "itlb_mpki = 1000 * iTLB\\-load\\-misses / instructions");
    live->metrics = &count->metrics;
}

static void check_together(const struct stat_options *options)
{
    const struct batch_options *batch = &options->batch;
    const struct target *target = &batch->count.live.target;
    bool names_tasks = target->pid_count || target->tid_count || target->cgroup ||
                       target->container ||
                       (batch->count.command && !count_options_have_target(&batch->count));

    if (options->runs && !batch->count.command)
        options_refuse("-r needs a command to repeat, as in 'bpfpmu stat -r 10 -- COMMAND'");
    if (options->runs && (batch->interval_ns || batch->neighbours))
        options_refuse("-r gives means over whole runs, so it can't go with -I or --neighbours");
    if (batch->neighbours && batch->count.live.region_count && batch->view.print.format->one_table)
        options_refuse("CSV holds one table: give --neighbours or the functions, or use -j");
    if (batch->neighbours && !names_tasks)
        options_refuse("--neighbours needs a target to be neighbours of: -p, -t, -u, -G, "
                       "--container or a command");
}

static error_t parse_stat(int key, char *arg, struct argp_state *state)
{
    struct stat_options *options = state->input;
    struct batch_options *batch = &options->batch;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = state->child_inputs[1] = &batch->count;
        state->child_inputs[2] = state->child_inputs[3] = &batch->view;
        state->child_inputs[4] = &batch->count;
        return 0;
    case 'I':
        batch->interval_ns = options_time("-I", arg, NS_PER_MS);
        return 0;
    case 'r':
        options->runs = options_number("-r", arg, 1, REPEAT_MAX_RUNS);
        return 0;
    case OPTION_NEIGHBOURS:
        batch->neighbours = true;
        return 0;
    case 'd':
        options->detailed = true;
        return 0;
    case 'o':
        batch->view.output = arg;
        return 0;
    case ARGP_KEY_SUCCESS:
        check_together(options);
        if (options->detailed)
            add_details(&batch->count);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int stat_main(int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &count_argp},   {.argp = &command_argp},
                                                 {.argp = &rows_argp},    {.argp = &format_argp},
                                                 {.argp = &regions_argp}, {0}};
    static const struct argp argp = {
        .options = stat_table,
        .parser = parse_stat,
        .args_doc = "[-- COMMAND [ARG...]]",
        .doc = "Count until the command or the target ends, or until Ctrl-C, and print the totals.",
        .children = children,
        .help_filter = view_options_help,
    };
    struct stat_options options = {0};
    struct batch_options *batch = &options.batch;

    count_options_init(&batch->count);
    view_options_init(&batch->view);
    options_parse(&argp, argc, argv, &options);
    batch->view.print.repeating = batch->interval_ns;
    batch->view.print.advice = !batch->interval_ns;

    int status =
        options.runs ? repeat_run(&batch->count, &batch->view, options.runs) : batch_run(batch);

    count_options_release(&batch->count);
    return status;
}
