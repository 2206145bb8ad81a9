/* Rows from JSON lines. Only raw values are read: ratios are worked out afresh. */
#include "recording/jsonl/lines.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "metric/columns.h"

#define MAX_SQUARES 1e60

/* A getter notes the first bad key and returns 0, so that a line is checked once. */
struct fields {
    const struct node *line;
    const char *bad_key;
};

static void check(struct fields *fields, bool good, const char *key)
{
    if (!good && !fields->bad_key)
        fields->bad_key = key;
}

static uint64_t as_count(struct fields *fields, const struct node *value, const char *key)
{
    uint64_t count;

    check(fields, jsonl_get_count(value, &count), key);
    return count;
}

static uint64_t get_count(struct fields *fields, const char *key)
{
    return as_count(fields, node_get(fields->line, key), key);
}

static int32_t get_small(struct fields *fields, const char *key)
{
    const struct node *value = node_get(fields->line, key);

    if (node_integer(value) == -1) /* unknown */
        return -1;
    uint64_t count = as_count(fields, value, key);

    check(fields, count <= INT32_MAX, key);
    return (int32_t)(count & INT32_MAX);
}

static uint64_t get_time(struct fields *fields, const char *key)
{
    uint64_t ns;

    check(fields, jsonl_get_time(node_get(fields->line, key), &ns), key);
    return ns;
}

static const char *get_text(struct fields *fields, const char *key)
{
    const struct node *value = node_get(fields->line, key);

    check(fields, !value || node_is_null(value) || node_text(value), key);
    return node_text(value);
}

static void read_names(struct fields *fields, struct identity *who, struct snapshot *snapshot)
{
    const char *comm = get_text(fields, "comm"), *process = get_text(fields, "process_comm");
    const char *pool = get_text(fields, "pool");
    const char *bad_key = identity_strings_from_json(fields->line, who);

    jsonl_copy_text(who->comm, ROW_COMM_SIZE, pool && !process ? pool : comm);
    jsonl_copy_text(who->process_comm, ROW_COMM_SIZE, process ? process : comm);
    check(fields, !bad_key, bad_key);
    identity_keep_strings(who, snapshot->strings);
}

static void read_identity(struct fields *fields, struct identity *who)
{
    uint64_t id = get_count(fields, "id");

    who->pid = get_small(fields, "pid");
    who->tid = get_small(fields, "tid");
    who->ppid = get_small(fields, "ppid");
    who->image = get_small(fields, "image");
    who->last_cpu = get_small(fields, node_get(fields->line, "cpu") ? "cpu" : "last_cpu");
    who->started = get_time(fields, "started");
    who->ended = get_time(fields, "ended");
    who->uid = (uint32_t)get_count(fields, "uid");
    who->state = *(get_text(fields, "state") ?: "");
    who->resident_bytes = get_count(fields, "resident_bytes");
    if (node_get(fields->line, "tid")) {
        who->thread_id = id ? id : (uint32_t)who->tid;
        id = get_count(fields, "process_id");
    }
    who->process_id = id ? id : (uint32_t)who->pid;
}

static uint64_t get_reading(struct fields *fields, const struct node *pmu, const char *key,
                            const char *counter)
{
    const struct node *values = node_get(pmu, key);

    return as_count(fields, node_is_object(values) ? node_get(values, counter) : values, key);
}

/* 0 if it is absent. */
static double get_squares(struct fields *fields, const struct node *object, const char *key,
                          const char *name)
{
    double squares = node_number(node_get(node_get(object, key), name));

    check(fields, squares >= 0 && squares < MAX_SQUARES, key);
    return squares;
}

static void read_kind(struct fields *fields, const struct node *pmu, const struct core_kind *kind,
                      struct row *row)
{
    for (size_t c = 0; c < kind->counter_count; c++) {
        struct reading *reading = &row->readings[kind->first_reading + c];
        const char *name = kind->counters[c].name;

        reading->count = get_reading(fields, pmu, "counts", name);
        reading->enabled_ns = get_reading(fields, pmu, "enabled_ns", name);
        reading->running_ns = get_reading(fields, pmu, "running_ns", name);
        reading->variance = get_squares(fields, pmu, "variance", name);
        reading->squares = get_squares(fields, pmu, "squares", name);
    }
}

/* For a row without "pmus": undoes the scaling of "counts". */
static void read_scaled(struct fields *fields, const struct core_kind *kind, struct row *row)
{
    for (size_t c = 0; c < kind->counter_count; c++) {
        const char *name = kind->counters[c].name;
        const struct node *count = node_get(node_get(fields->line, "counts"), name);
        const struct node *given = node_get(node_get(fields->line, "coverage"), name);
        double coverage = !node_is_number(count) ? 0 : given ? node_number(given) : 1;
        struct reading *reading = &row->readings[c];

        check(fields, coverage >= 0 && coverage <= 1, "coverage");
        reading->count = as_count(fields, count, "counts");
        reading->running_ns = reading->enabled_ns =
            row->usage.cpu_ns ? row->usage.cpu_ns : NS_PER_MS;
        if (coverage >= 0 && coverage < 1) {
            reading->count = (uint64_t)round((double)reading->count * coverage);
            reading->running_ns = (uint64_t)((double)reading->enabled_ns * coverage);
        }
    }
}

static void read_readings(struct fields *fields, const struct layout *layout, struct row *row)
{
    const struct node *pmus = node_get(fields->line, "pmus");
    size_t known = 0;

    check(fields, !pmus || node_is_object(pmus), "pmus");
    if (!pmus)
        read_scaled(fields, &layout->kinds[0], row);
    for (size_t k = 0; pmus && k < layout->kind_count; k++) {
        const struct node *pmu = node_get(pmus, layout->kinds[k].name);

        known += node_is_object(pmu);
        read_kind(fields, pmu, &layout->kinds[k], row);
    }
    check(fields, known == node_key_count(pmus), "pmus");
}

static bool has_flag(const struct node *line, const char *flag)
{
    const struct node *names = node_get(line, "flags");

    for (size_t i = 0; i < node_length(names); i++) {
        const char *name = node_text(node_at(names, i));

        if (name && !strcmp(name, flag))
            return true;
    }
    return false;
}

/* Takes back the flags that came from the source. The readings give the rest again. */
static unsigned read_flags(const struct node *line)
{
    bool missed = node_is_true(node_get(line, "missed")) ||
                  (!node_get(line, "pmus") && has_flag(line, "partial"));

    return (missed ? FLAG_PARTIAL : 0) | (has_flag(line, "estimated") ? FLAG_ESTIMATED : 0);
}

/* Takes the row. */
static void place_row(struct snapshot *snapshot, struct row *row)
{
    struct row **places[] = {
        [ROW_OTHER] = &snapshot->other,     [ROW_UNATTRIBUTED] = &snapshot->unattributed,
        [ROW_OUTSIDE] = &snapshot->outside, [ROW_IDLE] = &snapshot->idle,
        [ROW_TOTAL] = &snapshot->total,
    };
    struct row **place = places[row->type];

    if (!place) {
        snapshot_add_row(snapshot, row);
    } else if (!*place) {
        *place = row;
    } else {
        row_add(*place, row, snapshot->layout);
        (*place)->tasks += row->tasks;
        free(row);
    }
}

int row_line_read(const struct node *line, enum row_type type, struct snapshot *snapshot,
                  struct failure *failure)
{
    struct row *row = row_new(snapshot->layout, type);
    struct fields fields = {line, NULL};

    for (const struct metric *metric = plain_metrics; metric->name; metric++)
        if (metric->traits & TRAIT_STORED && metric_applies(metric, snapshot->layout))
            *(uint64_t *)((char *)&row->usage + metric->index) = get_count(&fields, metric->name);
    row->tasks = (uint32_t)get_count(&fields, "tasks");
    if (type == ROW_TASK) {
        read_identity(&fields, &row->who);
        read_names(&fields, &row->who, snapshot);
    }
    read_readings(&fields, snapshot->layout, row);
    row->pieces.own = get_squares(&fields, line, "pieces", "own");
    row->pieces.shared = get_squares(&fields, line, "pieces", "shared");
    row->flags = read_flags(line);
    place_row(snapshot, row);
    if (type == ROW_TOTAL) {
        snapshot->time = get_time(&fields, "time");
        snapshot->interval_ns = get_count(&fields, "interval_ns");
        overhead_from_json(line, &snapshot->lost, &snapshot->cost);
    }
    if (fields.bad_key)
        return fail(failure, EINVAL,
                    "\"%s\" is of the wrong kind, out of range, or at odds with the header",
                    fields.bad_key);
    return 0;
}
