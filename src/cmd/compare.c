#include "cmd/compare.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "cmd/commands.h"
#include "metric/rollup.h"
#include "recording/recording.h"
#include "view/print/compare_recordings.h"
#include "view/print/progress_line.h"
#include "view/print/records.h"

#define MOST_RUNS 1000
#define DEFAULT_RUNS 50

enum {
    OPTION_FAIL_ABOVE = 0x100,
    OPTION_FAIL_BELOW,
    OPTION_WARMUP,
    OPTION_MIN_RUNS,
    OPTION_MAX_RUNS,
    OPTION_PRECISION,
    OPTION_CONFIDENCE,
    OPTION_NO_SHELL,
    OPTION_SHOW_OUTPUT,
    OPTION_BY,
    OPTION_LIMIT,
    OPTION_TOTALS,
    OPTION_PER_SECOND,
};

static const struct argp_option compare_table[] = {
    {"confidence", OPTION_CONFIDENCE, "PERCENT", 0, "That all the intervals hold (95)", 1},
    {NULL, 0, NULL, 0, "Two commands:", 2},
    {"fail-above", OPTION_FAIL_ABOVE, "METRIC=PERCENT,...", 0, "Exit with 1 if it rises by more",
     0},
    {"fail-below", OPTION_FAIL_BELOW, "METRIC=PERCENT,...", 0, "Exit with 1 if it falls by more",
     0},
    {"warmup", OPTION_WARMUP, "N", 0, "Runs of each that don't count (1)", 0},
    {"min-runs", OPTION_MIN_RUNS, "N", 0, "Runs of each to make even if the answer is clear", 0},
    {"max-runs", OPTION_MAX_RUNS, "N", 0, "Runs of each after which to stop (50)", 0},
    {"precision", OPTION_PRECISION, "PERCENT", 0, "Stop once the change is known to this (1)", 0},
    {"no-shell", OPTION_NO_SHELL, NULL, 0, "Split each command into words, and run it directly", 0},
    {"show-output", OPTION_SHOW_OUTPUT, NULL, 0, "Don't discard what the commands print", 0},
    {"quiet", 'q', NULL, 0, "Show no progress", 0},
    {NULL, 0, NULL, 0, "Two recordings:", 3},
    {"by", OPTION_BY, "KEY,...", 0, "Match rows by these keys, which are those of report", 0},
    {"limit", OPTION_LIMIT, "N", 0, "Show this many tasks and functions (10); 0 for all", 0},
    {"totals", OPTION_TOTALS, NULL, 0, "Compare totals, as is done for recorded commands", 0},
    {"per-second", OPTION_PER_SECOND, NULL, 0, "Compare rates, as is done for other targets", 0},
    {NULL, 'o', "FILE", 0, "The same as --output", 21},
    {0},
};

static double fraction_of(const char *option, const char *text, double least, double most)
{
    double percent;

    if (!compare_runs_parse_percent(text, &percent) || percent < least || percent > most)
        options_refuse("%s takes a percentage from %g to %g, not '%s'", option, least, most, text);
    return percent / 100;
}

static error_t parse_for_commands(int key, char *arg, struct compare_options *options)
{
    struct failure failure;

    switch (key) {
    case OPTION_FAIL_ABOVE:
    case OPTION_FAIL_BELOW:
        if (compare_runs_goal_add_gates(&options->goal, arg, key == OPTION_FAIL_ABOVE ? 1 : -1,
                                        &failure))
            options_refuse("%s", failure.message);
        return 0;
    case OPTION_WARMUP:
        options->warmup = options_number("--warmup", arg, 0, MOST_RUNS);
        return 0;
    case OPTION_MIN_RUNS:
        options->min_runs = options_number("--min-runs", arg, 1, MOST_RUNS);
        return 0;
    case OPTION_MAX_RUNS:
        options->max_runs = options_number("--max-runs", arg, 1, MOST_RUNS);
        return 0;
    case OPTION_PRECISION:
        options->goal.precision = fraction_of("--precision", arg, 0, 100);
        return 0;
    case OPTION_NO_SHELL:
        options->no_shell = true;
        return 0;
    case OPTION_SHOW_OUTPUT:
        options->show_output = true;
        return 0;
    case 'q':
        options->quiet = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_for_recordings(int key, char *arg, struct compare_options *options)
{
    struct failure failure;

    switch (key) {
    case OPTION_BY:
        if (rollup_parse_keys(arg, &options->view.print.keys, &failure))
            options_refuse("%s", failure.message);
        return 0;
    case OPTION_LIMIT:
        options->view.print.limit = (long)options_number("--limit", arg, 0, INT_MAX);
        return 0;
    case OPTION_TOTALS:
    case OPTION_PER_SECOND:
        options->scale = key == OPTION_TOTALS ? SCALE_TOTAL : SCALE_PER_SECOND;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static bool has_recording_name(const char *subject)
{
    const char *suffix = strrchr(subject, '.');

    return suffix && !strcasecmp(suffix, ".jsonl") && !strchr(subject, ' ');
}

static bool is_data_file(const char *subject)
{
    struct stat status;

    return !stat(subject, &status) && !S_ISDIR(status.st_mode) &&
           !(status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

static bool compares_recordings(const struct compare_options *options)
{
    const char *old = options->subjects[OLD], *new = options->subjects[NEW];

    return has_recording_name(old) || has_recording_name(new) ||
           (is_data_file(old) && is_data_file(new));
}

/* Remembers one option of each job, to refuse it if the arguments ask for the other. */
struct parsing {
    struct compare_options *options;
    bool for_commands, for_recordings;
};

static void check_together(const struct parsing *parsing, unsigned argument_count)
{
    struct compare_options *options = parsing->options;
    const struct count_options *count = &options->count;

    if (argument_count != SIDES)
        options_refuse("compare takes two commands, each in quotes, or two recordings");
    if (!options->max_runs)
        options->max_runs = options->min_runs > DEFAULT_RUNS ? options->min_runs : DEFAULT_RUNS;
    if (options->min_runs > options->max_runs)
        options_refuse("--min-runs is more than --max-runs");
    for (size_t i = 0; i < count->live.region_count; i++)
        if (!strchr(count->regions[i].start, ':'))
            options_refuse("two commands have no one program, so give BINARY:%s",
                           count->regions[i].start);
    if (!compares_recordings(options)) {
        if (parsing->for_recordings || options->range.from.anchor || options->range.to.anchor)
            options_refuse("--by, --limit, --totals, --per-second, --from and --to are for two "
                           "recordings, and these are commands");
    } else if (parsing->for_commands || count_options_have_target(count) || count->live.events ||
               count->live.metrics || count->live.off_cpu || count->live.region_count ||
               count->require || count->duration_ns) {
        options_refuse("gates, runs, targets and events are for two commands, and these are "
                       "recordings");
    }
}

static error_t parse_compare(int key, char *arg, struct argp_state *state)
{
    struct parsing *parsing = state->input;
    struct compare_options *options = parsing->options;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->range;
        state->child_inputs[1] = state->child_inputs[3] = &options->count;
        state->child_inputs[2] = &options->view;
        return 0;
    case OPTION_CONFIDENCE:
        options->goal.confidence = fraction_of("--confidence", arg, 50, 99.999);
        return 0;
    case 'o':
        options->view.output = arg;
        return 0;
    case ARGP_KEY_ARG:
        if (!arg[strspn(arg, " \t\r\n")])
            options_refuse("a command or a recording's name is empty");
        if (state->arg_num < SIDES)
            options->subjects[state->arg_num] = arg;
        return 0;
    case ARGP_KEY_SUCCESS:
        check_together(parsing, state->arg_num);
        return 0;
    default:
        if (!parse_for_commands(key, arg, options))
            parsing->for_commands = true;
        else if (!parse_for_recordings(key, arg, options))
            parsing->for_recordings = true;
        else
            return ARGP_ERR_UNKNOWN;
        return 0;
    }
}

static int print_recording_comparison(const struct compare_options *options,
                                      struct source *sources[SIDES], struct failure *failure)
{
    struct compare_recordings_options asked = {options->view.print.keys, options->scale,
                                               options->goal.confidence};
    struct recording_comparison *comparison = NULL;
    FILE *out = NULL;
    int error = compare_recordings_new(&comparison, sources, &asked, failure);

    for (enum side side = OLD; side < SIDES; side++)
        warnings_print(&sources[side]->warnings);
    if (!error)
        error = view_options_open_output(&options->view, false, &out, failure);
    if (!error) {
        compare_recordings_print(out, &options->view.print, comparison, options->subjects);
        error = records_flush(out, failure);
    }
    compare_recordings_free(comparison);
    return view_options_close_output(out, error);
}

static int compare_recordings(const struct compare_options *options)
{
    struct source *sources[SIDES] = {0};
    struct failure failure;
    int error = 0;

    progress_line_start();
    for (enum side side = OLD; !error && side < SIDES; side++) {
        error = recording_open(&sources[side], options->subjects[side], &options->range, &failure);
        if (error)
            break;
        warnings_print(&sources[side]->warnings);
        error = rollup_check_keys(sources[side], options->view.print.keys, &failure);
    }
    if (!error)
        error = print_recording_comparison(options, sources, &failure);
    for (enum side side = OLD; side < SIDES; side++)
        if (sources[side])
            sources[side]->ops->close(sources[side]);
    return error ? failure_report(&failure) : 0;
}

int compare_main(int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &range_argp},
                                                 {.argp = &count_argp},
                                                 {.argp = &format_argp},
                                                 {.argp = &regions_argp},
                                                 {0}};
    static const struct argp argp = {
        .options = compare_table,
        .parser = parse_compare,
        .args_doc = "'OLD COMMAND' 'NEW COMMAND'\nOLD.jsonl NEW.jsonl",
        .doc = "Run two commands in turn until it is clear whether they differ, or show what "
               "changed most between two recordings."
               "\vA gate's METRIC is time, a numeric column of stat, or an event; with --function "
               "it is the function's. The exit status "
               "is 1 if a gate trips, and 125 if a command fails or a gate can't be checked.",
        .children = children,
    };
    struct compare_options options = {.goal = {.confidence = 0.95, .precision = 0.01}, .warmup = 1};

    count_options_init(&options.count);
    view_options_init(&options.view);
    options_parse(&argp, argc, argv, &(struct parsing){.options = &options});
    int status =
        compares_recordings(&options) ? compare_recordings(&options) : compare_commands(&options);

    compare_runs_goal_release(&options.goal);
    count_options_release(&options.count);
    return status;
}
