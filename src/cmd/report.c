#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/options/options.h"
#include "metric/rollup.h"
#include "metric/task_filter.h"
#include "recording/recording.h"
#include "symbol/debug_names.h"
#include "view/export/export.h"
#include "view/print/profile.h"
#include "view/print/progress_line.h"
#include "view/print/report.h"

enum {
    OPTION_SHOW = 0x100,
    OPTION_BINARY,
    OPTION_FUNCTION,
    OPTION_INLINE,
    OPTION_NO_INLINE,
    OPTION_STDIO,
    OPTION_OFF_CPU,
    OPTION_IDLE,
    OPTION_NO_IDLE,
};

#define PART_NAMES "tasks, functions, callers, binaries, branches and causes"

struct report_options {
    const char *input, *pids, *tids;
    struct view_options view;
    struct export_options export;
    struct time_range range;
    unsigned parts;         /* enum report_part; 0 for the format's default */
    enum inlining inlining; /* of stacks; INLINING_ALL is for every part */
    struct debug_search *search;
    struct definitions metrics;
    bool off_cpu, has_idle_choice;
};

static const struct argp_option option_table[] = {
    {"input", 'i', "FILE", 0, "The same as FILE", 0},
    {"pid", 'p', "PID[,PID]", 0, "Only these processes", 0},
    {"tid", 't', "TID[,TID]", 0, "Only these threads", 0},
    {"show", OPTION_SHOW, "PART[,PART]", 0,
     "Any of " PART_NAMES
     "; by default the recorded tasks, functions and branches. CSV holds one: tasks, unless "
     "told otherwise. --sort total orders by %TOTAL",
     0},
    {"function", OPTION_FUNCTION, "NAME", 0,
     "Show the callers of this function, or of those whose names contain NAME", 0},
    {"inline", OPTION_INLINE, NULL, 0,
     "List inlined functions too, as callers and exported stacks do", 0},
    {"no-inline", OPTION_NO_INLINE, NULL, 0, "Leave inlined functions out of all of them", 0},
    {"off-cpu", OPTION_OFF_CPU, NULL, 0, "Weigh everything by time off the CPU, and add its causes",
     0},
    {"idle", OPTION_IDLE, NULL, 0, "With it, count idle threads too, as all but tables and HTML do",
     0},
    {"no-idle", OPTION_NO_IDLE, NULL, 0, "Leave them out of every format", 0},
    {"metrics", 'M', "LIST", 0, "A column for each NAME=EXPRESSION over the recorded events", 0},
    {"format", VIEW_OPTION_FORMAT, "FORMAT", 0, NULL, 0},
    {"json", 'j', NULL, 0, "The same as --format json", 0},
    {"field-separator", 'x', "SEP", 0, "CSV with this separator", 0},
    {"stdio", OPTION_STDIO, NULL, 0, "Does nothing, as the output is always plain", 0},
    {"output", 'o', "FILE", 0, "Write to this file", 0},
    {"binary", OPTION_BINARY, "PATH", 0,
     "For bolt and profgen, the program to optimise; by default the busiest", 0},
    {0},
};

static char *filter_help(int key, const char *text, void *input)
{
    if (key != VIEW_OPTION_FORMAT)
        return view_options_help(key, text, input);
    char *help = format_names(false, " or "), *exports = format_names(true, ", ");

    text_append(&help, "; or an export: ", "%s", exports);
    free(exports);
    return help;
}

static unsigned part_named(const char *name)
{
    static const char *const names[] = {"tasks",   "causes",   "functions",
                                        "callers", "binaries", "branches"};

    for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++)
        if (name && strcasecmp(name, names[bit]) == 0)
            return 1U << bit;
    options_refuse("--show takes " PART_NAMES ", not '%s'", name ? name : "");
}

/* Takes --sort away from the tasks if it names a column of the functions. */
static void take_share_order(struct print_options *print)
{
    const char *name = print->sort;

    if (!name)
        return;
    name += *name == '-';
    name += *name == '%';
    print->by_total = text_is_word(name, "total") || text_is_word(name, "total_share");
    if (print->by_total || text_is_word(name, "self") || text_is_word(name, "share"))
        print->sort = NULL;
}

/* The page shows both sides, with or without --off-cpu. */
static void check_off_cpu(struct report_options *options)
{
    const struct format *format = options->view.print.format;
    bool is_page = format->export && format->needs == EXPORT_ROWS;

    options->off_cpu |= options->parts & REPORT_CAUSES;
    if (options->has_idle_choice && !options->off_cpu && !is_page)
        options_refuse("--idle and --no-idle go with --off-cpu");
    if (options->off_cpu &&
        (options->parts & REPORT_BRANCHES || (format->export && format->needs == EXPORT_BRANCHES)))
        options_refuse("a sleeping task takes no branches, so --off-cpu can't go with those");
    if (!options->has_idle_choice &&
        ((!format->for_people && !is_page) || options->view.print.function))
        options->view.print.idle = IDLE_KEPT;
    options->export.idle = options->view.print.idle;
}

static void check_options(struct report_options *options)
{
    const struct format *format = options->view.print.format;

    if (!options->input)
        options->input = RECORDING_DEFAULT_PATH;
    if (options->view.print.function)
        options->parts |= REPORT_CALLERS;
    if (format->export &&
        (options->parts || options->view.print.sort || options->view.print.limit >= 0))
        options_refuse("--show, --function, --sort and --limit don't apply to --format %s",
                       format->name);
    take_share_order(&options->view.print);
    if (!format->export && options->export.binary)
        options_refuse("--binary applies only to --format bolt and profgen");
    if (format->one_table && options->parts & (options->parts - 1))
        options_refuse("CSV holds one table: give --show one of " PART_NAMES);
    if (format->one_table && !options->parts)
        options->parts = options->off_cpu ? REPORT_CAUSES : REPORT_TASKS;
    check_off_cpu(options);
    options->view.print.advice = true;
    options->export.format = format;
    options->export.title = options->input;
    options->export.comm = options->view.comm;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
    struct report_options *options = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->view;
        state->child_inputs[1] = &options->range;
        state->child_inputs[2] = &options->search;
        return 0;
    case 'i':
    case ARGP_KEY_ARG:
        if (options->input)
            options_refuse("report reads one recording; `bpfpmu compare` takes two");
        options->input = arg;
        return 0;
    case 'p':
        options->pids = arg;
        return 0;
    case 't':
        options->tids = arg;
        return 0;
    case OPTION_SHOW:
        options->parts |= part_named(text_next_item(&arg));
        for (const char *name; (name = text_next_item(&arg));)
            options->parts |= part_named(name);
        return 0;
    case 'o':
        options->view.output = arg;
        return 0;
    case 'M':
        options_add_metrics(&options->metrics, arg);
        return 0;
    case OPTION_BINARY:
        options->export.binary = arg;
        return 0;
    case OPTION_FUNCTION:
        options->view.print.function = text_trim(arg);
        return 0;
    case OPTION_INLINE:
    case OPTION_NO_INLINE:
        options->inlining = key == OPTION_INLINE ? INLINING_ALL : INLINING_NONE;
        return 0;
    case OPTION_OFF_CPU:
        options->off_cpu = true;
        return 0;
    case OPTION_IDLE:
    case OPTION_NO_IDLE:
        options->view.print.idle = key == OPTION_IDLE ? IDLE_KEPT : IDLE_LEFT_OUT;
        options->has_idle_choice = true;
        return 0;
    case OPTION_STDIO:
        return 0;
    case ARGP_KEY_END:
        check_options(options);
        return 0;
    default:
        return view_options_parse_format(&options->view, key, arg);
    }
}

static int check_output(const struct report_options *options, struct failure *failure)
{
    struct stat input, output;

    if (options->view.output && stat(options->input, &input) == 0 &&
        stat(options->view.output, &output) == 0 && input.st_dev == output.st_dev &&
        input.st_ino == output.st_ino)
        return fail_usage(failure, "-o '%s' would overwrite the recording", options->view.output);
    return 0;
}

/* What the intervals are summed into: a report, or an exporter. */
struct sums {
    struct report *report;
    struct export_job *exporter;
    struct profile *profile;      /* NULL until an interval has one */
    struct profile *with_inlined; /* for the callers, where `profile` has no inlined frames */
    bool has_chosen_task;
};

static int add_intervals(struct sums *sums, struct source *source, struct task_filter *filter,
                         struct failure *failure)
{
    struct snapshot *snapshot;
    int result = 0;

    while (!result && (result = source->ops->next(source, &snapshot, failure)) > 0) {
        result = task_filter_add_profile(filter, &sums->profile, snapshot->profile, failure);
        sums->has_chosen_task |= task_filter_cut_rows(filter, snapshot);
        if (sums->exporter)
            exporter_add(sums->exporter, snapshot);
        else
            report_add(sums->report, snapshot);
        snapshot_free(snapshot);
    }
    return result;
}

static int check_sums(const struct sums *sums, const struct report_options *options,
                      struct failure *failure)
{
    const struct profile *profile = sums->profile;
    bool filters = options->pids || options->tids || options->view.comm;

    /* A task that was summed as "other" for lack of room still has its samples. */
    if (filters && !sums->has_chosen_task &&
        !(profile && profile->samples.count + profile->sleeps.count))
        return fail(failure, ESRCH, "no task that ran in %s'%s' matches -p, -t or --comm",
                    options->range.from.anchor || options->range.to.anchor ? "that part of " : "",
                    options->input);
    if (options->off_cpu && !(profile && profile->setup.sleeps))
        return fail(
            failure, ENOENT,
            "'%s' holds no sleeps: `bpfpmu record --off-cpu` takes them, without --no-samples",
            options->input);
    if ((options->parts & ~REPORT_TASKS || options->view.print.by_total) && !profile)
        return fail(failure, ENOENT, "'%s' holds no samples: `bpfpmu record` takes them",
                    options->input);
    if ((options->parts & REPORT_CALLERS || options->view.print.by_total) && !profile->setup.stacks)
        return fail(failure, ENOENT, "'%s' holds no stacks: `bpfpmu record -g` takes them",
                    options->input);
    if (options->parts & REPORT_BRANCHES && !profile->setup.branches)
        return fail(failure, ENOENT, "'%s' holds no branch records: `bpfpmu record -b` takes them",
                    options->input);
    return 0;
}

static bool has_inlined(const struct profile *profile)
{
    for (size_t i = 0; i < profile->functions.count; i++)
        if (profile->functions.items[i]->identity.inlined)
            return true;
    return false;
}

/* Reading DWARF is slow, and moves a function's samples to those inlined in it. So lists of
 * functions get inlined ones only on request. */
static void add_debug_names(struct sums *sums, const struct report_options *options)
{
    const struct format *format = options->export.format;
    struct debug_names_request request = {.search = options->search, .inlining = options->inlining};
    struct profile *recorded = sums->profile;

    if (!recorded || options->parts == REPORT_TASKS ||
        (format->export && format->needs == EXPORT_BRANCHES))
        return;
    if (options->inlining == INLINING_BY_BUILD_ID) {
        if (options->parts & REPORT_CALLERS)
            sums->with_inlined = debug_names_apply(recorded, &request);
        if (!format->export || !recorded->setup.stacks)
            request.inlining = INLINING_NONE;
    }
    sums->profile = debug_names_apply(recorded, &request);
    profile_free(recorded);
    warnings_print(debug_search_warnings(options->search));
    if (options->inlining == INLINING_ALL && !has_inlined(sums->profile))
        failure_warn("found no inlined function; they come from the debug information of the "
                     "sampled binaries, which --debug-dir can point to");
}

static void weigh_by_sleep(struct profile **profile, enum idle_choice idle)
{
    struct profile *recorded = *profile;

    if (recorded)
        *profile = sleeps_as_samples(recorded, idle);
    profile_free(recorded);
}

static int write_sums(struct sums *sums, const struct report_options *options,
                      struct failure *failure)
{
    const char *function = options->view.print.function;
    FILE *out = NULL;
    int error = check_sums(sums, options, failure);

    if (error)
        return error;
    add_debug_names(sums, options);
    if (options->off_cpu && !(sums->exporter && options->export.format->needs == EXPORT_ROWS)) {
        weigh_by_sleep(&sums->profile, options->view.print.idle);
        weigh_by_sleep(&sums->with_inlined, options->view.print.idle);
    }
    struct report_profiles profiles = {sums->profile,
                                       sums->with_inlined ? sums->with_inlined : sums->profile};

    if (function && !profile_has_function(profiles.for_callers, function))
        return fail(
            failure, ENOENT,
            "no function named %s is in a sampled stack; 'bpfpmu report --sort total' lists "
            "those that are",
            function);
    if (sums->exporter)
        error = exporter_prepare(sums->exporter, sums->profile, failure);
    if (error || (error = view_options_open_output(&options->view, false, &out, failure)))
        return error;
    if (sums->exporter)
        error = exporter_write(sums->exporter, out, failure);
    else
        error = report_write(sums->report, profiles, options->parts, out, failure);
    return view_options_close_output(out, error);
}

/* Without --by, rows are processes where the recording has them. */
static int choose_keys(const struct source *source, struct report_options *options,
                       struct failure *failure)
{
    unsigned *keys = &options->view.print.keys;

    if (!*keys)
        *keys = rollup_check_keys(source, KEY_PROCESS, failure) ? source->keys : KEY_PROCESS;
    options->export.keys = *keys;
    return rollup_check_keys(source,
                             view_options_keys(&options->view) | (options->pids ? KEY_PROCESS : 0) |
                                 (options->tids ? KEY_THREAD : 0),
                             failure);
}

static int report_source(struct source *source, struct report_options *options,
                         struct task_filter *filter, struct failure *failure)
{
    struct sums sums = {0};
    int error = choose_keys(source, options, failure)
                    ?: recording_add_metrics(source, &options->metrics, failure);

    if (!error && options->export.format->export)
        error = exporter_new(&sums.exporter, source->layout, &options->export, failure);
    else if (!error)
        error = report_new(&sums.report, source->layout, &options->view.print, failure);
    if (!error)
        error = add_intervals(&sums, source, filter, failure);
    warnings_print(&source->warnings);
    if (!error)
        error = write_sums(&sums, options, failure);
    report_free(sums.report);
    exporter_free(sums.exporter);
    profile_free(sums.profile);
    profile_free(sums.with_inlined);
    return error;
}

int report_main(int argc, char **argv)
{
    static const struct argp_child children[] = {
        {.argp = &rows_argp}, {.argp = &range_argp}, {.argp = &debug_files_argp}, {0}};
    static const struct argp argp = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "[FILE]",
        .doc = "Shows the tasks, functions, callers and branches of a recording "
               "(" RECORDING_DEFAULT_PATH
               ", or - for standard input), or exports it. Needs no privileges.",
        .children = children,
        .help_filter = filter_help,
    };
    struct report_options options = {.inlining = INLINING_BY_BUILD_ID};
    struct task_filter *filter = NULL;
    struct source *source = NULL;
    struct failure failure;

    view_options_init(&options.view);
    options.view.print.keys = 0;
    options.view.offers_exports = true;
    options_parse(&argp, argc, argv, &options);
    progress_line_start();
    int error = check_output(&options, &failure);

    if (!error)
        error = task_filter_new(&filter, options.pids, options.tids, options.view.comm, &failure);
    if (!error)
        error = recording_open(&source, options.input, &options.range, &failure);
    if (!error) {
        error = report_source(source, &options, filter, &failure);
        source->ops->close(source);
    }
    task_filter_free(filter);
    debug_search_free(options.search);
    definitions_release(&options.metrics);
    return error ? failure_report(&failure) : EXIT_SUCCESS;
}
