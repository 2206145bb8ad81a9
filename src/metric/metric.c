/* Every column, with how its value is found. */
#include "metric/columns.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define NO_TASK "this row isn't one task"
#define NO_THREADS "threads aren't told apart in this row"
#define NO_INTERVAL "no time passed"

static struct value exact(double number)
{
    return (struct value){.number = number};
}

static struct value absent(const char *reason)
{
    return (struct value){.missing = reason};
}

static struct value id_value(const struct metric *metric, const struct measures *measures)
{
    int32_t id;

    memcpy(&id, (const char *)&measures->row->who + metric->index, sizeof(id));
    return measures->row->type == ROW_TASK ? exact(id) : absent(NO_TASK);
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

static struct value tasks_value(const struct metric *metric, const struct measures *measures)
{
    (void)metric;
    return measures->row->tasks ? exact(measures->row->tasks) : absent(NO_THREADS);
}

static struct value usage_value(const struct metric *metric, const struct measures *measures)
{
    uint64_t amount;

    memcpy(&amount, (const char *)&measures->row->usage + metric->index, sizeof(amount));
    if ((metric->index == offsetof(struct usage, user_ns) ||
         metric->index == offsetof(struct usage, system_ns)) &&
        measure_split_missing(measures->row))
        return absent(measure_split_missing(measures->row));
    if (metric->unit == UNIT_PERCENT && !measures->interval_ns)
        return absent(NO_INTERVAL);
    struct value value = metric->index == offsetof(struct usage, cpu_ns)
                             ? measure_cpu_time(measures->row)
                             : exact((double)amount);

    if (metric->unit == UNIT_PERCENT)
        value.number = 100 * value.number / (double)measures->interval_ns;
    return value;
}

static struct value voluntary_value(const struct metric *metric, const struct measures *measures)
{
    (void)metric;
    return exact((double)row_voluntary_switches(measures->row));
}

static struct value ipc_value(const struct metric *metric, const struct measures *measures)
{
    return metric->kind == ALL_KINDS ? measures->ipc : measures->kinds[metric->kind].ipc;
}

static struct value part_value(const struct metric *metric, const struct measures *measures)
{
    return measure_part(measures, metric->kind, metric->family, metric->part);
}

static struct value event_value(const struct metric *metric, const struct measures *measures)
{
    struct value value = measure_event(measures->layout, measures->row, metric->index, NULL);

    if (measures->flags & FLAG_IMPLAUSIBLE && measure_is_ipc_term(measures->layout, metric->index))
        value.flags |= FLAG_IMPLAUSIBLE;
    return value;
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
#define SLOTS(name, parent_, heading, help, priority)                 \
    COLUMN(name, heading, help, UNIT_SHARE, GROUP_TOPDOWN, priority), \
        .value = part_value, .family = TOPDOWN_SLOTS, .part = (name), .parent = (parent_)

#define KEYS_OF_PLACE (KEY_CGROUP | KEY_CONTAINER)
#define OPTIONAL METRIC_OPTIONAL
#define LEVEL_1_PRIORITY 5
#define LEVEL_2_PRIORITY 90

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
    {TEXT("name", "NAME", "what the row is called", 0, 0), .text = name_text},
    {TEXT("comm", "COMM", "the name of the thread or process", OPTIONAL,
          KEYS_OF_ONE_PROCESS | KEY_COMM), .text = comm_text},
    {TEXT("pool", "POOL", "a thread's name less trailing digits", OPTIONAL, KEY_POOL),
     .text = pool_text},
    {PLACE("cgroup", "CGROUP", "the cgroup's path", cgroup, KEY_CGROUP)},
    {PLACE("container_id", "CONTAINER_ID", "the container's ID", container_id, KEYS_OF_PLACE)},
    {PLACE("container", "CONTAINER", "the container's name", container, KEYS_OF_PLACE)},
    {PLACE("pod", "POD", "the Kubernetes pod", pod, KEYS_OF_PLACE)},
    {PLACE("namespace", "NAMESPACE", "the pod's namespace", pod_namespace, KEYS_OF_PLACE)},
    {COLUMN("tasks", "TASKS", "threads that ran", UNIT_COUNT, GROUP_USAGE, 55),
     .value = tasks_value},
    {USAGE("cpu_percent", "%CPU", "CPU use; 100 is one CPU", UNIT_PERCENT, 0, cpu_ns)},
    {USAGE("cpu_ns", "TIME", "time on a CPU", UNIT_NS, 20, cpu_ns)},
    {USAGE("user_ns", "USER", "CPU time in user mode", UNIT_NS, 70, user_ns)},
    {USAGE("system_ns", "SYS", "CPU time in the kernel", UNIT_NS, 70, system_ns)},
    {USAGE("wait_ns", "WAIT", "time ready to run, but without a CPU", UNIT_NS, 10, wait_ns)},
    {USAGE("wait_percent", "%WAIT", "waiting; 100 is one thread's worth", UNIT_PERCENT, OPTIONAL, wait_ns)},
    {USAGE("switches", "CSW", "context switches", UNIT_COUNT, OPTIONAL, switches)},
    {COLUMN("voluntary_switches", "VCSW", "times that it went to sleep", UNIT_COUNT, GROUP_USAGE,
            30), .value = voluntary_value},
    {USAGE("involuntary_switches", "ICSW", "times that it was preempted", UNIT_COUNT, 30,
           involuntary_switches)},
    {USAGE("migrations", "MIGR", "moves to another CPU", UNIT_COUNT, 60, migrations)},
    {USAGE("faults", "FAULTS", "page faults", UNIT_COUNT, 50, faults)},
    {USAGE("major_faults", "MAJFLT", "page faults that waited for I/O", UNIT_COUNT, 80, major_faults)},
    {0},
};

const struct metric ipc_metric = {
    COLUMN("ipc", "IPC", "instructions per cycle", UNIT_RATIO, GROUP_IPC, 0), .value = ipc_value};

const struct metric slot_metrics[] = {
    {SLOTS("retiring", NULL, "%RETIRE", "slots that did useful work", LEVEL_1_PRIORITY)},
    {SLOTS("bad_speculation", NULL, "%BADSPEC", "slots spent on work thrown away",
           LEVEL_1_PRIORITY)},
    {SLOTS("frontend_bound", NULL, "%FRONT", "slots short of instructions", LEVEL_1_PRIORITY)},
    {SLOTS("backend_bound", NULL, "%BACK", "slots waiting for data or a unit", LEVEL_1_PRIORITY)},
    {SLOTS("smt_contention", NULL, "%SMT", "slots given to the sibling (AMD)", LEVEL_1_PRIORITY),
     .is_rare = true},
    {SLOTS("bad_speculation_or_smt", NULL, "%BAD+SMT", "those two, where not told apart (AMD)",
           LEVEL_1_PRIORITY), .is_rare = true},
    {SLOTS("heavy_operations", "retiring", "%HEAVY", "retiring: instructions of several uops",
           LEVEL_2_PRIORITY)},
    {SLOTS("light_operations", "retiring", "%LIGHT", "retiring: the rest", LEVEL_2_PRIORITY)},
    {SLOTS("branch_mispredicts", "bad_speculation", "%MISPRED", "bad speculation: wrong branches",
           LEVEL_2_PRIORITY)},
    {SLOTS("machine_clears", "bad_speculation", "%CLEARS", "bad speculation: pipeline flushes",
           LEVEL_2_PRIORITY)},
    {SLOTS("fetch_latency", "frontend_bound", "%FETCHLAT", "frontend: nothing delivered",
           LEVEL_2_PRIORITY)},
    {SLOTS("fetch_bandwidth", "frontend_bound", "%FETCHBW", "frontend: too little delivered",
           LEVEL_2_PRIORITY)},
    {SLOTS("memory_bound", "backend_bound", "%MEMORY", "backend: caches and memory",
           LEVEL_2_PRIORITY)},
    {SLOTS("resource_bound", "backend_bound", "%RESOURCE", "backend: full buffers (E-cores)",
           LEVEL_2_PRIORITY), .is_rare = true},
    {SLOTS("core_bound", "backend_bound", "%CORE", "backend: dependencies and busy units",
           LEVEL_2_PRIORITY)},
    {0},
};
/* clang-format on */

struct metric metric_for_part(const struct topdown_part *part)
{
    bool cpi = part->family == TOPDOWN_CPI_STACK;
    const char *help =
        cpi ? "cycles per instruction spent on this" : "share of cycles stalled on this";

    return (struct metric){
        COLUMN(part->name, part->name, help, cpi ? UNIT_RATIO : UNIT_SHARE, GROUP_TOPDOWN,
               part->parent ? LEVEL_2_PRIORITY : LEVEL_1_PRIORITY),
        .value = part_value,
        .family = part->family,
        .part = part->name,
        .parent = part->parent,
    };
}

struct metric metric_for_event(const struct layout *layout, size_t event)
{
    const char *name = layout->events[event].name;

    return (struct metric){
        COLUMN(name, name, "how often the event happened", UNIT_COUNT, GROUP_EVENT, 0),
        .missing = layout->events[event].missing.text,
        .value = event_value,
        .index = event,
    };
}

static void describe(FILE *out, const struct metric *metrics, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fprintf(out, "  %-22s %-12s %s\n", metrics[i].name, metrics[i].heading, metrics[i].help);
}

char *metric_help(void)
{
    char *text;
    size_t size;
    FILE *out = memory_check(open_memstream(&text, &size));

    describe(out, plain_metrics, ARRAY_SIZE(plain_metrics) - 1);
    describe(out, &ipc_metric, 1);
    describe(out, slot_metrics, ARRAY_SIZE(slot_metrics) - 1);
    fputs("Also each event as typed, cpi_stack.PART, stalls.PART, and on a hybrid CPU\n"
          "KIND.ipc and KIND.PART, as in cpu_atom.ipc.\n",
          out);
    fclose(out);
    return memory_check(text);
}

struct value metric_value(const struct metric *metric, const struct measures *measures)
{
    if (!metric->value)
        return absent("it isn't a number");
    return metric->missing ? absent(metric->missing) : metric->value(metric, measures);
}

struct value metric_of_row(const struct metric *metric, const struct layout *layout,
                           const struct row *row, uint64_t interval_ns)
{
    struct measures measures;

    if (metric->group == GROUP_IPC || metric->group == GROUP_TOPDOWN) {
        measure_row(&measures, layout, row, interval_ns);
    } else {
        measures.layout = layout;
        measures.row = row;
        measures.interval_ns = interval_ns;
    }
    return metric_value(metric, &measures);
}

char *metric_text(const struct metric *metric, const struct row *row)
{
    return row->type == ROW_TASK || metric->text == name_text ? metric->text(metric, row) : NULL;
}
