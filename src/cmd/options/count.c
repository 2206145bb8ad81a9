#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "cmd/options/options.h"

#define LARGEST_PID (4 * 1024 * 1024)
#define LEAST_DEFAULT_TASKS 25000
#define TASKS_PER_CPU 250
#define MEMORY_PER_TASK (128 * 1024) /* of a small machine, which has few threads */
#define LARGEST_CAPACITY 4000000
#define MOST_COUNTERS 32

enum {
    OPTION_CONTAINER = 0x1000,
    OPTION_NO_INHERIT,
    OPTION_TOPDOWN,
    OPTION_TD_LEVEL,
    OPTION_TD_PART,
    OPTION_TD_METHOD,
    OPTION_ALL_USER,
    OPTION_ALL_KERNEL,
    OPTION_ACCURACY,
    OPTION_OFF_CPU,
    OPTION_CMDLINE,
    OPTION_REQUIRE,
    OPTION_DURATION,
    OPTION_LEAVE_COUNTERS,
    OPTION_MAX_TASKS,
    OPTION_SYSFS,
    OPTION_PROCFS,
    OPTION_BTF,
    OPTION_EVENT_LISTS,
};

static const struct argp_option count_table[] = {
    {NULL, 0, NULL, 0, "Target (by default, every task in this PID namespace):", 10},
    {"all", 'a', NULL, 0, "Every task, with one line for those outside this PID namespace", 0},
    {"pid", 'p', "PID,...", 0, "These processes and their descendants, present and future", 0},
    {"tid", 't', "TID,...", 0, "These threads", 0},
    {"uid", 'u', "USER", 0, "The processes that this user has now, and all they start", 0},
    {"cgroup", 'G', "PATH", 0, "A cgroup and all below it: a name, or a full path", 0},
    {"container", OPTION_CONTAINER, "ID", 0, "A container, by ID prefix or name", 0},
    {"cpu", 'C', "LIST", 0, "Only these CPUs, as in 0-3,8", 0},
    {"no-inherit", OPTION_NO_INHERIT, NULL, 0, "Leave out child processes", 0},
    {"duration", OPTION_DURATION, "SECS", 0, "Stop after this long: 10, 500ms, 2m", 0},
    {NULL, 0, NULL, 0, "What to count:", 11},
    {"event", 'e', "LIST", 0, "These events, not the default ones; see 'bpfpmu list'", 0},
    {"metrics", 'M', "LIST", 0, "A column for each vendor's metric or group, or NAME=EXPRESSION",
     0},
    {"topdown", OPTION_TOPDOWN, NULL, 0, "Topdown beside -e or -M", 0},
    {"td-level", OPTION_TD_LEVEL, "N", 0, "The depth of topdown, from 0 to 6 (1)", 0},
    {"td-part", OPTION_TD_PART, "PART", 0, "Below level 2, split this part, not the largest", 0},
    {"td-method", OPTION_TD_METHOD, "METHOD", 0,
     "How to measure topdown: auto, plain, slots or stalls", 0},
    {"all-user", OPTION_ALL_USER, NULL, 0, "Count events in user mode only", 0},
    {"all-kernel", OPTION_ALL_KERNEL, NULL, 0, "Count events in kernel mode only", 0},
    {"off-cpu", OPTION_OFF_CPU, NULL, 0,
     "Add the time asleep and blocked; record adds where, and why", 0},
    {"cmdline", OPTION_CMDLINE, NULL, 0, "Add each process's arguments, which may hold secrets", 0},
    {"accuracy", OPTION_ACCURACY, "exact|auto", 0,
     "auto estimates on a CPU that switches too fast, and is the default for top", 0},
    {"require", OPTION_REQUIRE, "METRIC,...", 0,
     "Fail if these are unmeasured, implausible or invalid", 0},
    {NULL, 0, NULL, 0, "The machine:", 30},
    {"leave-counters", OPTION_LEAVE_COUNTERS, "N", 0,
     "General counters to leave free for other programs, such as perf stat (0)", 0},
    {"max-tasks", OPTION_MAX_TASKS, "N", 0,
     "Living threads to keep apart (25000; more on a large machine, fewer on a small one)", 0},
    {"sysfs", OPTION_SYSFS, "DIR", 0, "Where sysfs is mounted (/sys)", 0},
    {"procfs", OPTION_PROCFS, "DIR", 0, "Where procfs is mounted (/proc)", 0},
    {"btf", OPTION_BTF, "FILE", 0, "The kernel's BTF, where it has none of its own", 0},
    {"event-lists", OPTION_EVENT_LISTS, "DIR", 0, "Another copy of the vendors' lists", 0},
    {"verbose", 'v', NULL, 0, "Show libbpf's messages and the verifier's log", 0},
    {0},
};

/* Room for the threads that there are now, and for those that so many CPUs may come to run. */
static unsigned default_max_tasks(void)
{
    char *load = file_read("/proc/loadavg");
    const char *threads = load ? strchr(load, '/') : NULL;
    double now = threads ? strtod(threads + 1, NULL) : 0;

    double fitting = (double)get_phys_pages() * getpagesize() / MEMORY_PER_TASK;

    free(load);
    return fmax(fmin(LEAST_DEFAULT_TASKS, fitting),
                fmax(1.2 * now, (double)TASKS_PER_CPU * get_nprocs()));
}

void count_options_init(struct count_options *options)
{
    *options = (struct count_options){
        .live = {.topdown_level = -1,
                 .keys = KEY_PROCESS,
                 .max_tasks = default_max_tasks(),
                 .sysfs = "/sys",
                 .procfs = "/proc"},
    };
}

void count_options_release(struct count_options *options)
{
    free(options->live.target.pids);
    free(options->live.target.tids);
    free(options->events);
    free(options->require);
    free(options->largest_part);
    definitions_release(&options->metrics);
}

static unsigned targets_named(const struct target *target)
{
    return (target->pid_count || target->user) + !!target->tid_count + !!target->cgroup +
           !!target->container + target->show_outside;
}

bool count_options_have_target(const struct count_options *options)
{
    return targets_named(&options->live.target) || options->live.target.some_cpus;
}

/* Spaces separate too, as pgrep and pidof print them. */
static void add_ids(const char *option, const char *list, pid_t **ids, size_t *count)
{
    char *copy = memory_strdup(list), *rest;
    size_t before = *count;

    for (char *id = strtok_r(copy, ", \t\r\n", &rest); id; id = strtok_r(NULL, ", \t\r\n", &rest)) {
        *ids = memory_resize(*ids, *count + 1, sizeof(**ids));
        (*ids)[(*count)++] = (pid_t)options_number(option, id, 1, LARGEST_PID);
    }
    free(copy);
    if (*count == before)
        options_refuse("%s was given an empty list", option);
}

static const char *only_name(const char *option, const char *earlier, char *name)
{
    if (earlier)
        options_refuse("%s can be given only once", option);
    name = text_trim(name);
    if (!*name)
        options_refuse("%s was given an empty name", option);
    return name;
}

static void add_cpus(struct target *target, const char *list)
{
    struct cpuset more;

    if (!cpuset_parse(&more, list) || !cpuset_count(&more))
        options_refuse("-C takes a list of CPUs, such as 0-3,8, not '%s'", list);
    cpuset_for_each(cpu, &more)
        cpuset_add(&target->cpus, cpu);
    target->some_cpus = true;
}

static error_t parse_target(int key, char *arg, struct target *target, const char *procfs)
{
    switch (key) {
    case 'a':
        target->show_outside = true;
        return 0;
    case 'p':
        add_ids("-p", arg, &target->pids, &target->pid_count);
        return 0;
    case 't':
        add_ids("-t", arg, &target->tids, &target->tid_count);
        return 0;
    case 'u':
        target->user = only_name("-u", target->user, arg);
        return 0;
    case 'G':
        target->cgroup = only_name("-G", target->cgroup, arg);
        return 0;
    case OPTION_CONTAINER:
        target->container = only_name("--container", target->container, arg);
        return 0;
    case 'C':
        add_cpus(target, arg);
        return 0;
    case OPTION_NO_INHERIT:
        target->no_inherit = true;
        return 0;
    case ARGP_KEY_END:
        /* perf wants -a beside -G, so that pair is taken as -G. */
        if (target->cgroup || target->container)
            target->show_outside = false;
        if (targets_named(target) > 1 || (target->user && target->pid_count))
            options_refuse("choose one of -a, -p, -t, -u, -G and --container");
        if (target->user)
            target_add_processes_of_user(target, procfs);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_count(int key, char *arg, struct argp_state *state)
{
    struct count_options *options = state->input;
    struct live_options *live = &options->live;

    switch (key) {
    case 'e':
        text_append(&options->events, ",", "%s", arg);
        live->events = options->events;
        return 0;
    case 'M':
        options_add_metrics(&options->metrics, arg);
        live->metrics = &options->metrics;
        return 0;
    case OPTION_EVENT_LISTS:
        live->event_lists = options_folder("--event-lists", arg);
        return 0;
    case OPTION_TOPDOWN:
        live->topdown_level = live->topdown_level < 1 ? 1 : live->topdown_level;
        return 0;
    case OPTION_TD_LEVEL:
        live->topdown_level = (int)options_number("--td-level", arg, 0, DEEPEST_LEVEL);
        return 0;
    case OPTION_TD_PART:
        live->topdown_part = only_name("--td-part", live->topdown_part, arg);
        return 0;
    case OPTION_TD_METHOD:
        live->topdown_method = text_trim(arg);
        return 0;
    case OPTION_ALL_USER:
    case OPTION_ALL_KERNEL:
        *(key == OPTION_ALL_USER ? &live->user_only : &live->kernel_only) = true;
        if (live->user_only && live->kernel_only)
            options_refuse("--all-user and --all-kernel leave nothing to count; give one, or "
                           "neither for both modes");
        return 0;
    case OPTION_ACCURACY:
        live->estimate = text_is_word(arg, "auto");
        if (!live->estimate && !text_is_word(arg, "exact"))
            options_refuse("--accuracy takes exact or auto, not '%s'", arg);
        return 0;
    case OPTION_OFF_CPU:
        live->off_cpu = true;
        return 0;
    case OPTION_CMDLINE:
        live->extras |= EXTRA_COMMAND_LINE;
        return 0;
    case OPTION_REQUIRE:
        if (!arg[strspn(arg, ", \t\r\n")])
            options_refuse("--require was given an empty list");
        text_append(&options->require, ",", "%s", arg);
        return 0;
    case OPTION_DURATION:
        options->duration_ns = options_time("--duration", arg, NS_PER_S);
        return 0;
    case OPTION_LEAVE_COUNTERS:
        live->leave_counters = options_number("--leave-counters", arg, 0, MOST_COUNTERS);
        return 0;
    case OPTION_MAX_TASKS:
        live->max_tasks = options_number("--max-tasks", arg, 1, LARGEST_CAPACITY);
        return 0;
    case OPTION_SYSFS:
        live->sysfs = options_folder("--sysfs", arg);
        return 0;
    case OPTION_PROCFS:
        live->procfs = options_folder("--procfs", arg);
        return 0;
    case OPTION_BTF:
        live->btf = arg;
        return 0;
    case 'v':
        live->log = stderr;
        return 0;
    default:
        return parse_target(key, arg, &live->target, live->procfs);
    }
}

static error_t parse_command(int key, char *arg, struct argp_state *state)
{
    struct count_options *options = state->input;

    (void)arg;
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    options->command = state->argv + state->next - 1;
    state->next = state->argc;
    return 0;
}

const struct argp count_argp = {.options = count_table, .parser = parse_count};
const struct argp command_argp = {.parser = parse_command};
