#include <inttypes.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/unnamed_code.h"
#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/run/session.h"
#include "metric/metric.h"
#include "metric/require.h"
#include "model/profile.h"
#include "recording/jsonl/lines.h"
#include "recording/recorder.h"
#include "recording/recording.h"
#include "view/print/table.h"

#define MAX_FREQUENCY 1000000
#define MAX_BYTES 0x1p50
#define MIN_UNWIND_BYTES 4096
#define BRANCH_SORTS "any, any_call, any_ret, ind_call, call, cond, ind_jmp; u and k for the mode"
#define LONGEST_FALSE_START_NS (100 * NS_PER_MS) /* of CPU time */
#define LONGEST_UNSAMPLED_NS (100 * NS_PER_MS)

enum {
    OPTION_SAMPLE = 0x100,
    OPTION_CALL_GRAPH,
    OPTION_UNWIND_MEMORY,
    OPTION_NO_SAMPLES,
    OPTION_PER_CPU,
    OPTION_KEEP,
    OPTION_MAX_SIZE,
};

struct record_options {
    struct count_options count;
    struct recorder_options recorder;
    struct sampling_request sampling;
    bool no_samples;
    uint64_t interval_ns;
};

struct run {
    const struct record_options *options;
    const struct session *session;
    struct recorder *recorder;
    struct warnings *warnings;
    struct row *total;
    struct unnamed_code *unnamed;
    bool no_counter, setup_explained, was_false_start;
    uint64_t stopped_ms;
};

static const struct argp_option record_table[] = {
    {"output", 'o', "FILE", 0,
     "Write to FILE (" RECORDING_DEFAULT_PATH "), keeping one that is there as FILE.old", 1},
    {"interval", 'I', "MS", 0, "Write counts and samples this often (1000)", 0},
    {"per-cpu", OPTION_PER_CPU, NULL, 0, "Keep CPUs apart, for report --by cpu", 0},
    {NULL, 0, NULL, 0, "Samples:", 2},
    {"sample", OPTION_SAMPLE, "LIST", 0,
     "Sample on these events (cycles, else cpu-clock), or on those of 'topdown'", 0},
    {"freq", 'F', "HZ|max", 0, "Take this many samples a second on each busy CPU", 0},
    {"count", 'c', "PERIOD", 0, "Take a sample every PERIOD events instead", 0},
    {"stacks", 'g', NULL, 0, "Add call stacks", 0},
    {"call-graph", OPTION_CALL_GRAPH, "dwarf|fp", 0,
     "As -g, by unwind tables (the default) or by frame pointers alone", 0},
    {"unwind-memory", OPTION_UNWIND_MEMORY, "SIZE", 0,
     "Cut stacks rather than hold more unwind tables than this (64M)", 0},
    {"branches", 'b', NULL, 0, "Add the CPU's records of taken branches", 0},
    {"branch-filter", 'j', "LIST", 0, "As -b, for some of them: " BRANCH_SORTS, 0},
    {"no-samples", OPTION_NO_SAMPLES, NULL, 0, "Record only counts", 0},
    {NULL, 0, NULL, 0, "As a flight recorder:", 3},
    {"keep", OPTION_KEEP, "TIME", 0, "Drop what is older than this, such as 10m", 0},
    {"max-size", OPTION_MAX_SIZE, "SIZE", 0,
     "Drop the oldest so as to use no more disk than this, such as 100M", 0},
    {0},
};

/* "100M", "1.5 GiB" or "64kb". As in perf, each unit is 1,024 of the one before. */
static uint64_t parse_size(const char *option, const char *text, int least)
{
    static const char *const units[][3] = {{"", "b", "bytes"},
                                           {"k", "kb", "kib"},
                                           {"m", "mb", "mib"},
                                           {"g", "gb", "gib"},
                                           {"t", "tb", "tib"}};
    char *unit;
    double amount = strtod(text, &unit), bytes = 0;

    for (size_t power = 0; power < ARRAY_SIZE(units); power++)
        for (size_t i = 0; i < ARRAY_SIZE(units[power]); i++)
            if (text_is_word(unit, units[power][i]))
                bytes = amount * (double)(1ULL << (10 * power));
    if (!(bytes >= least && bytes <= MAX_BYTES))
        options_refuse("%s: '%s' isn't a size from %dk up, such as 100M or 2G", option, text,
                       least / 1024);
    return (uint64_t)bytes;
}

static enum call_graph parse_call_graph(const char *text)
{
    if (text_is_word(text, "fp"))
        return CALL_GRAPH_FP;
    if (!text_is_word(text, "dwarf"))
        options_refuse("--call-graph: '%s' is neither dwarf nor fp%s", text,
                       strchr(text, ',') ? ", and takes no size" : "");
    return CALL_GRAPH_DWARF;
}

static uint64_t branch_sort_named(const char *name)
{
    static const struct {
        const char *name;
        uint64_t bit;
    } sorts[] = {
        {"any", PERF_SAMPLE_BRANCH_ANY},
        {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL},
        {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
        {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL},
        {"call", PERF_SAMPLE_BRANCH_CALL},
        {"cond", PERF_SAMPLE_BRANCH_COND},
        {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},
        {"u", PERF_SAMPLE_BRANCH_USER},
        {"k", PERF_SAMPLE_BRANCH_KERNEL},
    };

    for (size_t i = 0; i < ARRAY_SIZE(sorts); i++)
        if (text_is_word(name, sorts[i].name))
            return sorts[i].bit;
    options_refuse("-j takes " BRANCH_SORTS "; not '%s'. A recording is JSON without it", name);
}

static uint64_t parse_branch_filter(char *list)
{
    uint64_t filter = branch_sort_named(text_next_item(&list) ?: "");

    for (const char *name; (name = text_next_item(&list));)
        filter |= branch_sort_named(name);
    return filter & ~PERF_SAMPLE_BRANCH_PLM_ALL ? filter : filter | PERF_SAMPLE_BRANCH_ANY;
}

static void check_together(const struct record_options *options)
{
    const struct sampling_request *sampling = &options->sampling;

    if (sampling->frequency && sampling->period)
        options_refuse("-F and -c both set how often to sample; give one");
    if (sampling->unwind_bytes && (!sampling->stacks || sampling->call_graph == CALL_GRAPH_FP))
        options_refuse("--unwind-memory needs -g or --call-graph dwarf");
    if (options->no_samples && (sampling->event || sampling->frequency || sampling->period ||
                                sampling->stacks || sampling->branches))
        options_refuse("--no-samples can't go with --sample, -F, -c, -g or -b");
}

static error_t parse_record(int key, char *arg, struct argp_state *state)
{
    struct record_options *options = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = state->child_inputs[1] = &options->count;
        return 0;
    case 'o':
        options->recorder.path = arg;
        return 0;
    case 'I':
        options->interval_ns = options_time("-I", arg, NS_PER_MS);
        return 0;
    case OPTION_PER_CPU:
        options->recorder.keys |= KEY_CPU;
        return 0;
    case OPTION_SAMPLE:
        options->sampling.event = arg;
        return 0;
    case 'F':
        options->sampling.frequency = text_is_word(arg, "max")
                                          ? SAMPLING_MAX_FREQUENCY
                                          : options_number("-F", arg, 1, MAX_FREQUENCY);
        return 0;
    case 'c':
        options->sampling.period = options_number("-c", arg, 1, INT64_MAX);
        return 0;
    case 'g':
        options->sampling.stacks = true;
        return 0;
    case OPTION_CALL_GRAPH:
        options->sampling.stacks = true;
        options->sampling.call_graph = parse_call_graph(arg);
        return 0;
    case OPTION_UNWIND_MEMORY:
        options->sampling.unwind_bytes = parse_size("--unwind-memory", arg, MIN_UNWIND_BYTES);
        return 0;
    case 'b':
        options->sampling.branches = true;
        return 0;
    case 'j':
        options->sampling.branches = true;
        options->sampling.branch_filter = parse_branch_filter(arg);
        return 0;
    case OPTION_NO_SAMPLES:
        options->no_samples = true;
        return 0;
    case OPTION_KEEP:
        options->recorder.keep_ns = options_time("--keep", arg, NS_PER_S);
        return 0;
    case OPTION_MAX_SIZE:
        options->recorder.max_bytes = parse_size("--max-size", arg, RECORDER_MIN_BYTES);
        return 0;
    case ARGP_KEY_SUCCESS:
        options->sampling.sleeps = options->count.live.off_cpu && !options->no_samples;
        options->sampling.stacks |= options->sampling.sleeps;
        check_together(options);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* In perf, -e names the sampled event, and -c is in its unit. */
static void explain_setup(const struct record_options *options, const struct layout *layout,
                          const struct profile_setup *setup)
{
    const struct sampling_request *asked = &options->sampling;

    if (options->count.events && !asked->event && layout->event_count &&
        !layout_has_event(layout, setup->event) &&
        !(layout_has_event(layout, "task-clock") && !strcmp(setup->event, "cpu-clock")))
        failure_warn("the samples are of %s%s, as -e only counts; to sample %s, use --sample %s",
                     setup->event, asked->period ? ", and so is the period of -c" : "",
                     layout->events[0].name, layout->events[0].name);
    if (setup->period > asked->period && asked->period)
        failure_warn("-c %" PRIu64 " is in nanoseconds for %s, and became %" PRIu64
                     ", the least that the kernel keeps to",
                     asked->period, setup->event, setup->period);
    if (setup->frequency < asked->frequency && asked->frequency != SAMPLING_MAX_FREQUENCY)
        failure_warn("-F %" PRIu64 " became %" PRIu64 ", the most that %s gives", asked->frequency,
                     setup->frequency, setup->event);
}

static int add_snapshot(struct snapshot *snapshot, void *context, struct failure *failure)
{
    struct run *run = context;

    /* As in `sh -c ./typo`, which isn't worth the older recording. */
    run->was_false_start = recorder_would_replace(run->recorder) &&
                           session_ran_nothing(run->session) &&
                           snapshot->total->usage.cpu_ns < LONGEST_FALSE_START_NS;
    if (run->was_false_start)
        return 0;
    row_add(run->total, snapshot->total, snapshot->layout);
    if (snapshot->profile) {
        if (!run->setup_explained)
            explain_setup(run->options, snapshot->layout, &snapshot->profile->setup);
        run->setup_explained = true;
        if (snapshot->profile->setup.no_counter && !run->no_counter)
            failure_warn(PROFILE_NO_COUNTER);
        run->no_counter = snapshot->profile->setup.no_counter;
        unnamed_code_add(run->unnamed, snapshot->profile);
        run->stopped_ms += snapshot->profile->lost.stopped_ms;
    }
    int error = recorder_add(run->recorder, snapshot, failure);

    warnings_print(run->warnings);
    return error;
}

static void print_summary(const char *path, const struct recorder_totals *totals)
{
    char dropped[METRIC_CELL_SIZE], tail[64] = "";

    if (totals->dropped_ns)
        snprintf(tail, sizeof(tail), ", less the oldest %s",
                 metric_format_ns(dropped, totals->dropped_ns));
    printer_warn_of_losses(&totals->lost);
    table_print_note(
        stderr, "bpfpmu: wrote %" PRIu64 " interval%s and %" PRIu64 " sample%s to %s%s (%.1f KiB)",
        totals->intervals, totals->intervals == 1 ? "" : "s", totals->samples,
        totals->samples == 1 ? "" : "s", strcmp(path, "-") ? path : "standard output", tail,
        (double)totals->bytes / 1024);
}

/* Only the default event is tried for interrupts beforehand, as another may simply be rare. */
static void warn_if_unsampled(const struct run *run, const struct recorder_totals *totals)
{
    uint64_t cpu_ns = run->total->usage.cpu_ns;
    char time[METRIC_CELL_SIZE];

    if (run->stopped_ms)
        failure_warn("sampling was stopped for up to %s, summed over the CPUs, so shares may be "
                     "skewed: another program took its counter, or a CPU came or went. --sample "
                     "cpu-clock needs no counter",
                     metric_format_ns(time, run->stopped_ms * NS_PER_MS));
    else if (!totals->samples && !totals->lost.samples && cpu_ns >= LONGEST_UNSAMPLED_NS)
        failure_warn("%s of CPU time gave no sample: the event is too rare for this rate, or its "
                     "counter never interrupts, as in some virtual machines. --sample cpu-clock "
                     "works everywhere",
                     metric_format_ns(time, cpu_ns));
}

/* A map that came late names samples that were counted here as having no name. */
static void warn_of_unnamed_code(const struct run *run)
{
    for (enum name_gap cause = GAP_NONE; cause < NAME_GAPS; cause++) {
        char *text = unnamed_code_explain(run->unnamed, cause);

        if (text && cause != GAP_NOT_IN_PERF_MAP)
            failure_warn("%s", text);
        free(text);
    }
}

static int record(struct session *session, const struct record_options *options,
                  struct failure *failure)
{
    struct source *source = session_source(session);
    struct run run = {.options = options,
                      .session = session,
                      .warnings = options->recorder.warnings,
                      .total = row_new(source->layout, ROW_TOTAL),
                      .unnamed = unnamed_code_new()};
    struct recorder_totals totals;
    int error =
        options->no_samples ? 0 : source->ops->start_sampling(source, &options->sampling, failure);

    if (!error)
        error = recorder_open(&run.recorder, source->layout, &options->recorder, failure);
    warnings_print(run.warnings);
    /* The first interval would otherwise hold the sampler's set-up, and counts with no samples. */
    if (!error)
        error = session_drop_counts(session, failure);
    if (!error)
        error = session_run(session, options->interval_ns, add_snapshot, &run, failure);
    if (run.was_false_start) {
        failure_warn("the command couldn't run its program, so %s is left as it was",
                     options->recorder.path);
    } else if (!error && !(error = recorder_finish(run.recorder, &totals, failure))) {
        if (!options->no_samples)
            warn_if_unsampled(&run, &totals);
        warn_of_unnamed_code(&run);
        print_summary(options->recorder.path, &totals);
        error = require_metrics(options->count.require, source->layout, run.total, failure);
    }
    recorder_close(run.recorder);
    unnamed_code_free(run.unnamed);
    free(run.total);
    return error;
}

int record_main(int argc, char **argv)
{
    static const struct argp_child children[] = {
        {.argp = &count_argp}, {.argp = &command_argp}, {0}};
    static const struct argp argp = {
        .options = record_table,
        .parser = parse_record,
        .args_doc = "[-- COMMAND [ARG...]]",
        .doc = "Write each thread's counts and samples to a file, for report, annotate and top "
               "--replay.",
        .children = children,
    };
    struct warnings warnings = {0};
    struct record_options options = {
        .recorder = {.path = RECORDING_DEFAULT_PATH, .keys = KEYS_RECORDED, .warnings = &warnings},
        .interval_ns = NS_PER_S,
    };
    struct session *session = NULL;
    struct failure failure;

    count_options_init(&options.count);
    options.count.live.extras = EXTRA_STATUS;
    options_parse(&argp, argc, argv, &options);
    options.count.live.keys = options.recorder.keys | KEY_PROCESS | KEY_CONTAINER;
    options.count.live.leave_watchdog = options.recorder.keep_ns || options.recorder.max_bytes;
    options.count.live.sampling = options.no_samples ? NULL : &options.sampling;
    int error = session_open(&session, &options.count, &failure);

    /* After the fork, which would pass it on: a limit on file size is then an error like any other.
     */
    signal(SIGXFSZ, SIG_IGN);
    if (!error)
        error = record(session, &options, &failure);
    int status = session_status(session, &options.count, error, &failure);

    session_close(session);
    warnings_release(&warnings);
    count_options_release(&options.count);
    return status;
}
