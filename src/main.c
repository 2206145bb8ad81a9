#include <stdio.h>
#include <string.h>

#include "base/failure.h"
#include "base/memory.h"
#include "cmd/commands.h"
#include "cmd/options/perf_habits.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"top", top_main, "Watch IPC and topdown per task, live"},
    {"stat", stat_main, "Count, and print the totals at the end or at each interval"},
    {"record", record_main, "Write counts and samples to a file"},
    {"report", report_main, "Show a recording's tasks, functions and branches, or export them"},
    {"annotate", annotate_main, "Show a function's instructions with their samples"},
    {"compare", compare_main, "Tell whether two commands or two recordings differ"},
    {"serve", serve_main, "Export counters to Prometheus"},
    {"list", list_main, "List the events and metrics, with what they mean"},
    {"doctor", doctor_main, "Find what this machine can measure, and how to get the rest"},
};

static void print_usage(FILE *out)
{
    fputs("Usage: bpfpmu COMMAND [OPTION...]\n\n", out);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\n'bpfpmu COMMAND --help' lists a command's options.\n", out);
}

int main(int argc, char **argv)
{
    struct failure failure;
    char name[32];

    if (argc < 2) {
        print_usage(stderr);
        return 2;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
        return 0;
    }
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
        puts("bpfpmu " BPFPMU_VERSION);
        return 0;
    }
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (!strcasecmp(argv[1], commands[i].name)) {
            snprintf(name, sizeof(name), "bpfpmu %s", commands[i].name);
            argv[1] = name;
            return commands[i].run(argc - 1, argv + 1);
        }
    }
    if (perf_habits_command(argv[1]))
        failure_format(&failure, true, "'%s' is perf's command: %s", argv[1],
                       perf_habits_command(argv[1]));
    else
        failure_format(&failure, true, "unknown command '%s'; 'bpfpmu --help' lists them", argv[1]);
    return failure_report(&failure);
}
