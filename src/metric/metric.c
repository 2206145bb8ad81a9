/* Every column, with how its value is found. */
#include "metric/columns.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "metric/formula.h"
#include "metric/per_call.h"

#define NO_TASK "this row isn't one task"
#define NO_THREADS "threads aren't told apart in this row"
#define NO_INTERVAL "no time passed"

static struct value exact(double number)
{
    return (struct value){.number = number};
}

static struct value id_value(const struct metric *metric, const struct measures *measures)
{
    int32_t id;

    memcpy(&id, (const char *)&measures->row->who + metric->index, sizeof(id));
    return measures->row->type == ROW_TASK ? exact(id) : value_absent(NO_TASK);
}

static char *name_text(const struct metric *metric, const struct row *row)
{
    return row_name(row, metric->keys);
}

static char *comm_text(const struct metric *metric, const struct row *row)
{
    return memory_strdup(row_comm(row, metric->keys));
}

static char *pool_text(const struct metric *metric, const struct row *row)
{
    (void)metric;
    return memory_printf("%.*s", (int)row_pool_length(row->who.comm), row->who.comm);
}

static char *place_text(const struct metric *metric, const struct row *row)
{
    const char *text;

    memcpy(&text, (const char *)&row->who + metric->index, sizeof(text));
    return memory_strdup(text);
}

static char *state_text(const struct metric *metric, const struct row *row)
{
    (void)metric;
    return row->who.state ? memory_printf("%c", row->who.state) : NULL;
}

static struct value uid_value(const struct metric *metric, const struct measures *measures)
{
    (void)metric;
    return measures->row->who.user ? exact(measures->row->who.uid) : value_absent(NO_TASK);
}

static struct value resident_value(const struct metric *metric, const struct measures *measures)
{
    uint64_t bytes = measures->row->who.resident_bytes;

    (void)metric;
    return bytes ? exact((double)bytes) : value_absent("it has ended, or has no memory of its own");
}

static struct value tasks_value(const struct metric *metric, const struct measures *measures)
{
    (void)metric;
    return measures->row->tasks ? exact(measures->row->tasks) : value_absent(NO_THREADS);
}

static struct value usage_value(const struct metric *metric, const struct measures *measures)
{
    if (!metric_applies(metric, measures->layout))
        return value_absent(metric->traits & TRAIT_OFF_CPU
                                ? "it needs --off-cpu"
                                : "only --function and --between give it");
    if (metric->traits & TRAIT_NEEDS_WAIT && measures->layout->wait_missing.text)
        return value_absent(measures->layout->wait_missing.text);
    if (metric->traits & TRAIT_NEEDS_SPLIT && measure_split_missing(measures->row))
        return value_absent(measure_split_missing(measures->row));
    if (metric->unit == UNIT_PERCENT && !measures->interval_ns)
        return value_absent(NO_INTERVAL);
    struct value value =
        measure_usage(measures->row, usage_get(&measures->row->usage, metric->index));

    if (metric->traits & TRAIT_LESS_PROBES)
        value = per_call_doubt(value, measures->row->usage.probe_ns);
    if (metric->unit == UNIT_PERCENT)
        value.number = 100 * value.number / (double)measures->interval_ns;
    return value;
}

static struct value voluntary_value(const struct metric *metric, const struct measures *measures)
{
    const struct usage *usage = &measures->row->usage;

    (void)metric;
    return measure_usage(measures->row,
                         usage->switches - MIN(usage->involuntary_switches, usage->switches));
}

static struct value ipc_value(const struct metric *metric, const struct measures *measures)
{
    return metric->kind == ALL_KINDS ? measures->ipc : measures->kinds[metric->kind].ipc;
}

static struct value instructions_value(const struct metric *metric, const struct measures *measures)
{
    struct value value = measure_instructions(measures->layout, measures->row, metric->kind);

    value.flags |= measures->flags & FLAG_IMPLAUSIBLE;
    return value;
}

static struct value part_value(const struct metric *metric, const struct measures *measures)
{
    return measure_part(measures, metric->kind, metric->part);
}

static struct value event_value(const struct metric *metric, const struct measures *measures)
{
    struct value value = measure_event(measures->layout, measures->row, metric->index, NULL);

    if (measures->flags & FLAG_IMPLAUSIBLE && measure_is_ipc_term(measures->layout, metric->index))
        value.flags |= FLAG_IMPLAUSIBLE;
    return value;
}

static struct value metric_formula_value(const struct metric *metric,
                                         const struct measures *measures)
{
    return formula_value(&measures->layout->metrics[metric->index], measures);
}

#define COLUMN(name_, heading_, help_, unit_, group_, priority_)                                 \
    .name = (name_), .heading = (heading_), .help = (help_), .unit = (unit_), .group = (group_), \
    .priority = (priority_), .kind = ALL_KINDS
#define TEXT(name, heading, help, priority, keys_)                                       \
    COLUMN(name, heading, help, UNIT_TEXT, GROUP_IDENTITY, priority), .ascending = true, \
                                                                      .keys = (keys_)
#define PLACE(name, heading, help, member, keys)                       \
    TEXT(name, heading, help, OPTIONAL, KEYS_OF_ONE_PROCESS | (keys)), \
        .text = place_text, .index = offsetof(struct identity, member)
#define NUMBER(name, heading, help, priority, member, keys_)                              \
    COLUMN(name, heading, help, UNIT_ID, GROUP_IDENTITY, priority),                       \
        .ascending = true, .value = id_value, .index = offsetof(struct identity, member), \
        .keys = (keys_)
#define USAGE(name, heading, help, unit, priority, member)    \
    COLUMN(name, heading, help, unit, GROUP_USAGE, priority), \
        .value = usage_value, .index = offsetof(struct usage, member)
#define STORED(member, heading, help, unit, priority, traits_) \
    USAGE(#member, heading, help, unit, priority, member),     \
        .traits = TRAIT_STORED | TRAIT_ADDITIVE | (traits_)

#define KEYS_OF_PLACE (KEY_CGROUP | KEY_CONTAINER)
#define OPTIONAL METRIC_OPTIONAL
#define LEVEL_1_PRIORITY 5
#define DEEPER_PRIORITY 90

/* clang-format off */
const struct metric plain_metrics[] = {
    {NUMBER("pid", "PID", "process ID", 0, pid, KEYS_OF_ONE_PROCESS)},
    {NUMBER("tid", "TID", "thread ID", 0, tid, KEY_THREAD)},
    {NUMBER("ppid", "PPID", "the parent's process ID", OPTIONAL, ppid,
              KEYS_OF_ONE_PROCESS)},
    {NUMBER("cpu", "CPU", "its number under --by cpu, else cpu_ns", 0, last_cpu,
              KEY_CPU)},
    {NUMBER("last_cpu", "LAST", "the CPU that it last ran on", OPTIONAL, last_cpu,
              KEY_THREAD | KEY_PROCESS)},
    {TEXT("name", "NAME", "what the row is called", 0, 0), .text = name_text,
     .traits = TRAIT_LEADS},
    {TEXT("comm", "COMM", "the name of the thread or process", OPTIONAL,
          KEYS_OF_ONE_PROCESS | KEY_COMM), .text = comm_text},
    {TEXT("pool", "POOL", "a thread's name less trailing digits", OPTIONAL, KEY_POOL),
     .text = pool_text},
    {PLACE("cgroup", "CGROUP", "the cgroup's path", cgroup, KEY_CGROUP)},
    {PLACE("container_id", "CONTAINER_ID", "the container's ID", container_id, KEYS_OF_PLACE)},
    {PLACE("container", "CONTAINER", "the container's name", container, KEYS_OF_PLACE)},
    {PLACE("pod", "POD", "the Kubernetes pod", pod, KEYS_OF_PLACE)},
    {PLACE("namespace", "NAMESPACE", "the pod's namespace", pod_namespace, KEYS_OF_PLACE)},
    {PLACE("user", "OWNER", "the user that it runs as", user, KEY_USER), .extra = EXTRA_USER},
    {COLUMN("uid", "UID", "that user's number", UNIT_ID, GROUP_IDENTITY, OPTIONAL),
     .value = uid_value, .ascending = true, .keys = KEYS_OF_ONE_PROCESS | KEY_USER,
     .extra = EXTRA_USER},
    {TEXT("state", "S", "R running, S asleep, D blocked, T stopped", OPTIONAL, KEYS_OF_ONE_PROCESS),
     .text = state_text, .extra = EXTRA_STATUS},
    {COLUMN("resident_bytes", "RES", "the process's resident memory", UNIT_BYTES, GROUP_IDENTITY,
            75), .value = resident_value, .keys = KEYS_OF_ONE_PROCESS, .extra = EXTRA_STATUS},
    {PLACE("cmdline", "COMMAND", "the command line, with --cmdline", cmdline, 0),
     .extra = EXTRA_COMMAND_LINE},
    {COLUMN("tasks", "TASKS", "threads that ran", UNIT_COUNT, GROUP_USAGE, 55),
     .value = tasks_value, .traits = TRAIT_NEEDS_THREADS},
    {STORED(calls, "CALLS", "outermost calls that ended", UNIT_COUNT, 0, TRAIT_REGION | TRAIT_MAIN)},
    {STORED(unfinished_calls, "UNFINISHED", "calls whose end wasn't seen", UNIT_COUNT, OPTIONAL,
            TRAIT_REGION)},
    {STORED(wall_ns, "WALL", "time inside calls, on a CPU or off it", UNIT_NS, 0,
            TRAIT_REGION | TRAIT_MAIN | TRAIT_LESS_PROBES), .label = "wall time"},
    {STORED(probe_ns, "PROBES", "the probes' time, which was taken off", UNIT_NS, OPTIONAL,
            TRAIT_REGION)},
    {USAGE("cpu_percent", "%CPU", "CPU use; 100 is one CPU", UNIT_PERCENT, 0, cpu_ns),
     .traits = TRAIT_LEADS},
    {STORED(cpu_ns, "TIME", "time on a CPU", UNIT_NS, 20,
            TRAIT_MAIN | TRAIT_COMPARED | TRAIT_LESS_PROBES), .label = "CPU time"},
    {STORED(user_ns, "USER", "CPU time in user mode", UNIT_NS, 70, TRAIT_NEEDS_SPLIT),
     .label = "user time"},
    {STORED(system_ns, "SYS", "CPU time in the kernel", UNIT_NS, 70, TRAIT_NEEDS_SPLIT),
     .label = "system time"},
    {STORED(wait_ns, "WAIT", "time ready to run, but without a CPU", UNIT_NS, 10,
            TRAIT_NEEDS_WAIT | TRAIT_LEADS | TRAIT_COMPARED), .label = "wait"},
    {USAGE("wait_percent", "%WAIT", "waiting; 100 is one thread's worth", UNIT_PERCENT, OPTIONAL,
           wait_ns), .traits = TRAIT_NEEDS_WAIT},
    {STORED(sleep_ns, "SLEEP", "time asleep, with --off-cpu", UNIT_NS, 0,
            TRAIT_OFF_CPU | TRAIT_LEADS | TRAIT_MAIN | TRAIT_COMPARED), .label = "sleep"},
    {STORED(blocked_ns, "BLOCKED", "uninterruptible sleep, with --off-cpu", UNIT_NS, 0,
            TRAIT_OFF_CPU | TRAIT_LEADS | TRAIT_MAIN | TRAIT_COMPARED), .label = "blocked"},
    {STORED(switches, "CSW", "context switches", UNIT_COUNT, OPTIONAL, 0)},
    {COLUMN("voluntary_switches", "VCSW", "times that it went to sleep", UNIT_COUNT, GROUP_USAGE,
            30), .value = voluntary_value, .traits = TRAIT_ADDITIVE},
    {STORED(involuntary_switches, "ICSW", "times that it was preempted", UNIT_COUNT, 30, 0)},
    {STORED(migrations, "MIGR", "moves to another CPU", UNIT_COUNT, 60, TRAIT_OFTEN_ZERO)},
    {STORED(faults, "FAULTS", "page faults", UNIT_COUNT, 50, TRAIT_OFTEN_ZERO)},
    {STORED(major_faults, "MAJFLT", "page faults that waited for I/O", UNIT_COUNT, 80,
            TRAIT_OFTEN_ZERO)},
    {0},
};
/* clang-format on */

const struct metric instructions_metric = {
    COLUMN("instructions", "INSTR", "instructions retired", UNIT_COUNT, GROUP_EVENT, 0),
    .value = instructions_value, .traits = TRAIT_ADDITIVE};

const struct metric ipc_metric = {
    COLUMN("ipc", "IPC", "instructions per cycle", UNIT_RATIO, GROUP_IPC, 0), .value = ipc_value,
    .label = "IPC", .traits = TRAIT_LEADS};

struct metric metric_for_part(const struct part *part)
{
    return (struct metric){
        COLUMN(part->name, part->heading, part->help,
               part->family == TOPDOWN_CPI_STACK ? UNIT_RATIO : UNIT_SHARE, GROUP_TOPDOWN,
               part->parent ? DEEPER_PRIORITY : LEVEL_1_PRIORITY),
        .value = part_value,
        .part = part,
        .level = part_level(part),
    };
}

struct metric metric_for_event(const struct layout *layout, size_t event)
{
    const char *name = layout->events[event].name;

    return (struct metric){
        COLUMN(name, name, "how often the event happened", UNIT_COUNT, GROUP_EVENT,
               layout->events[event].implied ? OPTIONAL : 0),
        .missing = layout->events[event].missing.text,
        .value = event_value,
        .index = event,
    };
}

struct metric metric_for_formula(const struct layout *layout, size_t index)
{
    const struct layout_metric *metric = &layout->metrics[index];

    return (struct metric){
        COLUMN(metric->name, metric->name, metric->description ?: "a metric of -M",
               metric->parent ? UNIT_SHARE : UNIT_REAL, GROUP_FORMULA,
               metric->parent ? DEEPER_PRIORITY : 0),
        .level = metric->level,
        .missing = metric->missing.text,
        .value = metric_formula_value,
        .index = index,
    };
}

static void describe(char **text, struct metric metric)
{
    text_append(text, "", "  %-22s %-12s %s\n", metric.name, metric.heading, metric.help);
}

char *metric_help(void)
{
    char *text = NULL;

    for (const struct metric *metric = plain_metrics; metric->name; metric++)
        if (!(metric->traits & TRAIT_REGION))
            describe(&text, *metric);
    describe(&text, ipc_metric);
    for (enum part_id id = PART_NONE + 1; id < PART_COUNT; id++)
        if (part_tree[id].family == TOPDOWN_SLOTS)
            describe(&text, metric_for_part(&part_tree[id]));
    text_append(&text, "",
                "Also each event and metric as typed, cpi_stack.PART, stalls.PART, and on a\n"
                "hybrid CPU KIND.ipc and KIND.PART, as in cpu_atom.ipc. A region of\n"
                "--function or --between adds calls, wall_ns and per_call.FIGURE.\n");
    return text;
}

bool metric_applies(const struct metric *metric, const struct layout *layout)
{
    return !(metric->extra & ~layout->extras) &&
           (!(metric->traits & TRAIT_OFF_CPU) || layout->off_cpu) &&
           (!(metric->traits & TRAIT_REGION) || layout->region);
}

struct value metric_value(const struct metric *metric, const struct measures *measures)
{
    if (!metric->value)
        return value_absent("it isn't a number");
    return metric->missing ? value_absent(metric->missing) : metric->value(metric, measures);
}

struct value metric_of_row(const struct metric *metric, const struct layout *layout,
                           const struct row *row, uint64_t interval_ns)
{
    struct measures measures = {.layout = layout, .row = row, .interval_ns = interval_ns};

    if (metric->group > GROUP_USAGE)
        measure_row(&measures, layout, row, interval_ns);
    return metric_value(metric, &measures);
}

char *metric_text(const struct metric *metric, const struct row *row)
{
    return row->type == ROW_TASK || metric->text == name_text ? metric->text(metric, row) : NULL;
}
