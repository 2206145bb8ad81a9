/* Runs two commands in pairs, until the answer is clear or a limit is reached. */
#include "cmd/compare.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"
#include "cmd/run/repeat.h"
#include "view/print/compare_runs.h"
#include "view/print/records.h"

/* Last, as it defines ARRAY_SIZE too. */
#include <libiberty/libiberty.h>

#define STATUS_GATE_TRIPPED 1
#define STATUS_NO_ANSWER 125
/* In a log, where a line can't be written over, progress slows to this after the first runs. */
#define LOG_EVERY_RUNS 10
#define SPACES " \t\r\n"

struct race {
    struct compare_options *options;
    char **commands[SIDES];
    struct session *session;
    struct run_comparison *comparison;
    uint64_t time_limit_ns; /* 0 for none */
    bool rewrites_progress;
    enum compare_runs_end end;
    int interrupted_status;
};

/* Without a shell, "< input" is two more arguments, and the runs would measure something else. */
static void check_for_shell_syntax(const char *line)
{
    const char *word = line + strspn(line, SPACES), *doubt = NULL;
    char quote = '\0';
    bool joins_lines = false;

    for (const char *at = word; *at; at++) {
        joins_lines |= !quote && *at == '\n' && at[strspn(at, SPACES)];
        if (*at == '\\' && at[1])
            at++;
        else if (quote)
            quote = *at == quote ? '\0' : quote;
        else if (*at == '"' || *at == '\'')
            quote = *at;
        else if (isspace((unsigned char)*at))
            word = at + 1;
        else if (strchr("<>", *at) || (strchr("|&;", *at) && at == word))
            options_refuse("'%.*s' in \"%s\" needs a shell; leave out --no-shell, or quote it to "
                           "pass it as an argument",
                           (int)strspn(at, "<>|&;"), at, line);
        else if (!doubt && (strchr("|&;$`*", *at) || (*at == '~' && at == word)))
            doubt = at;
    }
    if (joins_lines)
        failure_warn("with --no-shell, the lines of \"%s\" make one command", line);
    if (doubt)
        failure_warn(
            "with --no-shell, the '%c' in \"%s\" is passed on as it is; quote it if that is "
            "what you mean",
            *doubt, line);
}

static char **split_command(const char *line, bool no_shell)
{
    char *through_shell[] = {"/bin/sh", "-c", (char *)line, NULL};

    if (no_shell)
        check_for_shell_syntax(line);
    return memory_check(no_shell ? buildargv(line) : dupargv(through_shell));
}

static void clear_progress(const struct race *race)
{
    if (race->rewrites_progress)
        fputs("\r\033[K", stderr);
}

/* Frees `text`. */
static void show_progress(const struct race *race, char *text)
{
    char *shown = text_for_terminal(text);

    clear_progress(race);
    if (race->rewrites_progress)
        fprintf(stderr, "%.*s", (int)table_page_width(stderr) - 1, shown);
    else if (!race->options->quiet)
        fprintf(stderr, "%s\n", shown);
    free(shown);
    free(text);
}

static void show_estimate(const struct race *race)
{
    size_t pairs = race->comparison->pairs;

    if (!race->rewrites_progress && pairs > 2 && pairs % LOG_EVERY_RUNS)
        return;
    char *estimate = compare_runs_progress(race->comparison);

    show_progress(
        race, memory_printf("run %zu of at most %u: %s", pairs, race->options->max_runs, estimate));
    free(estimate);
}

/* Returns 0, a negative errno, or 1 after an interruption. */
static int run_pair(struct race *race, enum side first, bool counts, struct failure *failure)
{
    for (int turn = 0; turn < SIDES; turn++) {
        enum side side = (first + turn) % SIDES;
        int status = repeat_once(race->session, &race->options->count, race->commands[side],
                                 counts ? race->comparison->runs[side] : NULL, failure);

        if (status > 0 && session_interrupted(race->session)) {
            race->end = END_INTERRUPTED;
            race->interrupted_status = status;
            return 1;
        }
        if (status > 0)
            return fail(failure, ECHILD, "the %s command failed with status %d%s: %s",
                        side_names[side], status,
                        race->options->show_output ? "" : " (--show-output may tell why)",
                        race->options->subjects[side]);
        if (status)
            return status;
    }
    return 0;
}

static bool is_over(struct race *race, uint64_t start_ns)
{
    size_t pairs = race->comparison->pairs;

    if (pairs >= race->options->min_runs && compare_runs_is_clear(race->comparison))
        race->end = END_CLEAR;
    else if (pairs >= race->options->max_runs)
        race->end = END_RUN_LIMIT;
    else if (race->time_limit_ns && duration_now(CLOCK_MONOTONIC) - start_ns >= race->time_limit_ns)
        race->end = END_TIME_LIMIT;
    else
        return false;
    return true;
}

static int run_all(struct race *race, struct failure *failure)
{
    uint64_t start_ns = duration_now(CLOCK_MONOTONIC);
    int result = 0;

    srand48((long)start_ns);
    for (unsigned i = 0; !result && i < race->options->warmup; i++) {
        show_progress(race, memory_printf("warm-up %u of %u", i + 1, race->options->warmup));
        result = run_pair(race, OLD, false, failure);
    }
    while (!result) {
        /* The intervals are valid because of this toss: no drift can favour one side. */
        enum side first = drand48() < 0.5 ? OLD : NEW;

        result = run_pair(race, first, true, failure);
        if (!result)
            result = compare_runs_add_pair(race->comparison, first, failure);
        if (result || is_over(race, start_ns))
            break;
        show_estimate(race);
    }
    clear_progress(race);
    return result < 0 ? result : 0;
}

/* The runs so far are printed even after a failure, as they may have taken hours. */
static int run_and_print(struct race *race, FILE *out, struct failure *failure)
{
    struct compare_options *options = race->options;
    int error = run_all(race, failure);

    if (error)
        race->end = END_FAILED;
    else if (race->end != END_INTERRUPTED)
        error = compare_runs_close_gates(race->comparison, failure);
    if (race->comparison->pairs)
        compare_runs_print(out, &options->view.print,
                           &(struct compare_runs_result){race->comparison,
                                                         session_source(race->session)->layout,
                                                         options->subjects, race->end});
    return error ? error : records_flush(out, failure);
}

static int report_gates(const struct run_comparison *comparison)
{
    int status = 0;

    for (size_t i = 0; i < comparison->goal->gate_count; i++) {
        const struct gate *gate = &comparison->goal->gates[i];
        char *description = gate_describe(comparison, gate);

        table_print_note(stderr, "bpfpmu: %s", description);
        free(description);
        if (gate->state == GATE_TRIPPED)
            status = STATUS_GATE_TRIPPED;
    }
    return status;
}

int compare_commands(struct compare_options *options)
{
    struct race race = {
        .options = options,
        .time_limit_ns = options->count.duration_ns,
        .rewrites_progress = isatty(STDERR_FILENO) && !options->show_output && !options->quiet,
    };
    struct failure failure;
    FILE *out = NULL;
    int status;

    for (enum side side = OLD; side < SIDES; side++)
        race.commands[side] = split_command(options->subjects[side], options->no_shell);
    options->count.command = race.commands[OLD];
    options->count.streams.kind = options->show_output ? STREAMS_SHARED : STREAMS_NULL;
    options->count.duration_ns = 0;
    int error = session_open(&race.session, &options->count, &failure);

    if (!error)
        error = compare_runs_new(&race.comparison, session_source(race.session)->layout,
                                 &options->goal, &failure);
    if (!error)
        error = view_options_open_output(&options->view, options->show_output, &out, &failure);
    if (!error)
        error = run_and_print(&race, out, &failure);
    error = view_options_close_output(out, error);
    if (error) {
        status = failure_report(&failure);
        status = failure.usage ? status : STATUS_NO_ANSWER;
    } else {
        status = race.interrupted_status ? race.interrupted_status : report_gates(race.comparison);
    }
    compare_runs_free(race.comparison);
    session_close(race.session);
    freeargv(race.commands[OLD]);
    freeargv(race.commands[NEW]);
    return status;
}
