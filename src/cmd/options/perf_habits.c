#include "cmd/options/perf_habits.h"

#include <string.h>

#include "base/memory.h"
#include "cmd/options/options.h"

#define LONG_ONLY(number) (0x1f00 + (number))
/* An optional value, so that the option is recognised with one and without. */
#define HABIT(name, key, advice)                                       \
    {                                                                  \
        name, key, "X", OPTION_ARG_OPTIONAL | OPTION_HIDDEN, advice, 0 \
    }

static const struct argp_option stat_habits[] = {
    HABIT("no-aggr", 'A', "use --by cpu"),
    HABIT("per-core", LONG_ONLY(0), "use --by cpu"),
    HABIT("per-socket", LONG_ONLY(1), "use --by cpu, or -C with the socket's CPUs"),
    HABIT("timeout", LONG_ONLY(2), "use --duration, as in --duration 500ms"),
    HABIT("interval-count", LONG_ONLY(3), "use --duration, or 'bpfpmu top -b -n COUNT'"),
    HABIT("delay", 'D', "use 'bpfpmu record', and then 'bpfpmu report --from'"),
    HABIT("for-each-cgroup", LONG_ONLY(4), "use --by cgroup"),
    HABIT("metric-only", LONG_ONLY(5), "leave it out, as -M shows metrics without their events"),
    HABIT(NULL, 'i', "use --no-inherit"),
    HABIT(NULL, 'B', "leave it out, as totals have their digits grouped"),
    {0},
};

static const struct argp_option record_habits[] = {
    HABIT("mmap-pages", 'm', "leave it out, as samples are summed in the kernel"),
    HABIT("compression-level", 'z', "leave it out; report reads a recording that gzip has packed"),
    HABIT("switch-output", LONG_ONLY(0), "use --keep or --max-size"),
    HABIT("overwrite", LONG_ONLY(1), "use --keep or --max-size"),
    HABIT("sample-cpu", LONG_ONLY(2), "use --per-cpu, which keeps each CPU's counts apart"),
    HABIT("delay", 'D', "record it all, and use 'bpfpmu report --from'"),
    HABIT("data", 'd', "bpfpmu samples no data addresses, so keep perf for that"),
    HABIT(NULL, 's', "leave it out, as each thread's counts are always recorded"),
    HABIT(NULL, 'i', "use --no-inherit"),
    {0},
};

static const struct argp_option report_habits[] = {
    HABIT("call-graph", 'g', "use --show callers, or --format folded"),
    HABIT("children", LONG_ONLY(0), "use --sort total"),
    HABIT("no-children", LONG_ONLY(1),
          "leave it out, as functions are in order of their own share"),
    HABIT("show-nr-samples", 'n', "leave it out, as the samples are always shown"),
    HABIT("dsos", 'd', "use --show binaries"),
    HABIT("symbols", 'S', "use --function"),
    HABIT("tui", LONG_ONLY(2), "use 'bpfpmu top --replay FILE', or --format html"),
    HABIT("time", LONG_ONLY(3), "use --from and --to"),
    HABIT("branch-stack", 'b', "use --show branches"),
    HABIT(NULL, 's', "use --by for tasks, and --show functions or --show binaries for code"),
    HABIT(NULL, 'c', "use --comm"),
    {0},
};

static const struct argp_option top_habits[] = {
    HABIT("call-graph", 'g', "leave it out; Enter on a task shows its functions and their callers"),
    HABIT("freq", 'F', "use 'bpfpmu record -F', and then 'bpfpmu top --replay'"),
    HABIT(NULL, 'K', "use --all-user"),
    HABIT(NULL, 'U', "use --all-kernel"),
    HABIT(NULL, 's', "use --sort or --by"),
    {0},
};

static error_t refuse_habit(int key, char *arg, struct argp_state *state);

static const struct {
    const char *command;
    struct argp argp;
} habits[] = {
    {"bpfpmu stat", {.options = stat_habits, .parser = refuse_habit}},
    {"bpfpmu record", {.options = record_habits, .parser = refuse_habit}},
    {"bpfpmu report", {.options = report_habits, .parser = refuse_habit}},
    {"bpfpmu top", {.options = top_habits, .parser = refuse_habit}},
};

const struct argp *perf_habits_argp(const char *command)
{
    for (size_t i = 0; i < ARRAY_SIZE(habits); i++)
        if (!strcmp(command, habits[i].command))
            return &habits[i].argp;
    return NULL;
}

static error_t refuse_habit(int key, char *arg, struct argp_state *state)
{
    (void)arg;
    for (const struct argp_option *habit = perf_habits_argp(state->argv[0])->options; habit->key;
         habit++) {
        if (habit->key == key && habit->name)
            options_refuse("--%s is perf's option: %s", habit->name, habit->doc);
        if (habit->key == key)
            options_refuse("-%c is perf's option: %s", key, habit->doc);
    }
    return ARGP_ERR_UNKNOWN;
}

const char *perf_habits_command(const char *name)
{
    static const char *const commands[][2] = {
        {"diff", "use 'bpfpmu compare OLD.jsonl NEW.jsonl'"},
        {"script", "use 'bpfpmu report --format folded' or 'bpfpmu report -j'"},
        {"evlist", "a recording's first line has its events"},
        {"archive", "a recording holds its names, so just copy it"},
        {"sched", "use the WAIT column of 'bpfpmu stat', and --neighbours for who caused it"},
        {"trace", "count system calls with 'bpfpmu stat -e raw_syscalls:sys_enter'"},
        {"test", "use 'bpfpmu doctor --verify'"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (!strcasecmp(name, commands[i][0]))
            return commands[i][1];
    return NULL;
}
