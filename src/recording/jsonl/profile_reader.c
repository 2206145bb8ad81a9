/* Every field is untrusted. The getters note the first bad one and return something harmless, so a
 * line's reader checks once, before it uses what it got. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/profile_copy.h"
#include "recording/jsonl/lines.h"
#include "recording/jsonl/profile_lines.h"

/* Things by their number in the segment, which a damaged file may give to equal things. */
struct numbered {
    const void **items;
    size_t count, capacity;
};

struct profile_reader {
    struct profile *dictionary;
    struct numbered binaries, functions, locations, stacks, threads;
    struct profile *interval; /* NULL before its "sampling" line */
    struct profile_copy *copier;
    struct late_names_reach late;
    int copier_pid; /* whose late names the copier has been given */
    const char *bad_key;
};

struct profile_reader *profile_reader_new(void)
{
    struct profile_reader *reader = memory_new(1, sizeof(*reader));

    reader->dictionary = profile_new();
    return reader;
}

void profile_reader_use_late_names(struct profile_reader *reader, struct late_names_reach reach)
{
    reader->late = reach;
}

struct profile *profile_reader_take(struct profile_reader *reader)
{
    struct profile *profile = reader->interval;

    profile_copy_free(reader->copier);
    reader->copier = NULL;
    reader->interval = NULL;
    return profile;
}

void profile_reader_free(struct profile_reader *reader)
{
    if (!reader)
        return;
    profile_free(profile_reader_take(reader));
    profile_free(reader->dictionary);
    free(reader->binaries.items);
    free(reader->functions.items);
    free(reader->locations.items);
    free(reader->stacks.items);
    free(reader->threads.items);
    free(reader);
}

static bool check(struct profile_reader *reader, bool good, const char *key)
{
    if (!good && !reader->bad_key)
        reader->bad_key = key;
    return good;
}

/* A negative number wraps, so that adding it subtracts. */
static uint64_t as_step(struct profile_reader *reader, const struct node *value, const char *key)
{
    check(reader, node_is_integer(value), key);
    return (uint64_t)node_integer(value);
}

static uint64_t as_count(struct profile_reader *reader, const struct node *value, const char *key)
{
    check(reader, node_integer(value) >= 0, key);
    return as_step(reader, value, key);
}

static uint64_t get_count(struct profile_reader *reader, const struct node *line, const char *key)
{
    return as_count(reader, node_get(line, key), key);
}

static uint64_t get_optional(struct profile_reader *reader, const struct node *line,
                             const char *key)
{
    return node_get(line, key) ? get_count(reader, line, key) : 0;
}

static const char *get_text(struct profile_reader *reader, const struct node *line, const char *key)
{
    const char *text = node_text(node_get(line, key));

    return check(reader, text, key) ? text : "";
}

static uint64_t get_hex(struct profile_reader *reader, const struct node *line, const char *key)
{
    const char *text = get_text(reader, line, key);
    char *end;
    uint64_t value = strtoull(text, &end, 16);

    check(reader, strncasecmp(text, "0x", 2) == 0 && !*end && end - text <= 18, key);
    return value;
}

static size_t get_length(struct profile_reader *reader, const struct node *line, const char *key)
{
    check(reader, node_is_array(node_get(line, key)), key);
    return node_length(node_get(line, key));
}

static const struct node *cell(const struct node *line, const char *key, size_t i)
{
    return node_at(node_get(line, key), i);
}

static const void *look_up(struct profile_reader *reader, const struct numbered *things,
                           uint64_t number, const char *key)
{
    return check(reader, number < things->count, key) ? things->items[number] : NULL;
}

static void define(struct numbered *things, const void *thing)
{
    *memory_append(things->items, things->count, things->capacity) = thing;
}

/* False for a line that was read before, or that follows a gap. */
static bool is_next(struct profile_reader *reader, const struct node *line,
                    const struct numbered *things)
{
    uint64_t number = get_count(reader, line, "number");

    return check(reader, number <= things->count, "number") && number == things->count;
}

static void read_sampling(struct profile_reader *reader, const struct node *line)
{
    profile_free(profile_reader_take(reader));
    reader->interval = profile_new();
    reader->copier = profile_copy_new(reader->interval);
    struct profile_setup *setup = &reader->interval->setup;

    snprintf(setup->event, sizeof(setup->event), "%s", get_text(reader, line, "event"));
    const struct node *others = node_get(line, "other_events");
    struct failure bad_method;

    if (check(reader, node_length(others) < PROFILE_MAX_EVENTS, "other_events"))
        setup->other_count = node_length(others);
    for (size_t i = 0; i < setup->other_count; i++) {
        const char *name = node_text(node_at(others, i));

        snprintf(setup->others[i], sizeof(setup->others[i]), "%s",
                 check(reader, name, "other_events") ? name : "");
    }
    check(reader, !topdown_setup_read(node_get(line, "topdown"), &setup->topdown, &bad_method),
          "topdown");
    setup->frequency = get_optional(reader, line, "frequency");
    setup->period = get_optional(reader, line, "period");
    setup->stacks = node_is_true(node_get(line, "stacks"));
    setup->branches = node_is_true(node_get(line, "branches"));
    setup->some_branches = node_is_true(node_get(line, "some_branches"));
    setup->unwound = node_is_true(node_get(line, "unwound"));
    setup->sleeps = node_is_true(node_get(line, "off_cpu"));
    setup->no_counter = node_is_true(node_get(line, "no_counter"));
    for (size_t kind = 0; kind < PROFILE_LOSS_KINDS; kind++)
        profile_loss(&reader->interval->lost, kind) =
            get_optional(reader, node_get(line, "lost"), profile_loss_kinds[kind].key);
}

static void read_thread(struct profile_reader *reader, const struct node *line)
{
    struct identity who = {
        .thread_id = get_count(reader, line, "id"),
        .process_id = get_count(reader, line, "process_id"),
        .image = get_optional(reader, line, "image"),
        .pid = get_count(reader, line, "pid"),
        .tid = get_count(reader, line, "tid"),
    };

    identity_strings_from_json(line, &who);
    jsonl_copy_text(who.comm, ROW_COMM_SIZE, get_text(reader, line, "comm"));
    jsonl_copy_text(who.process_comm, ROW_COMM_SIZE, get_text(reader, line, "process_comm"));
    if (is_next(reader, line, &reader->threads))
        define(&reader->threads, profile_add_thread(reader->dictionary, &who));
}

static void read_binary(struct profile_reader *reader, const struct node *line)
{
    const char *kind = get_text(reader, line, "kind"), *id = get_text(reader, line, "build_id");
    enum binary_type type = BINARY_ANONYMOUS; /* for a kind from a later version */

    for (int i = 0; i < BINARY_TYPES; i++)
        if (strcmp(kind, binary_type_names[i]) == 0)
            type = i;
    if (check(reader, !id[strspn(id, "0123456789abcdef")], "build_id") &&
        is_next(reader, line, &reader->binaries))
        define(&reader->binaries,
               profile_add_binary(reader->dictionary, type, get_text(reader, line, "path"), id));
}

/* `details` is absent from older recordings. `address` is that of the run's first location. */
static const struct profile_function *
read_new_function(struct profile_reader *reader, const struct profile_binary *binary,
                  const char *name, const struct node *details, uint64_t address)
{
    const struct node *distance = node_at(details, 0);
    struct function_identity identity = {
        .plain = name,
        .parameters = node_text(node_at(details, 1)),
        .source = node_text(node_at(details, 2)),
        .start = distance ? address - as_step(reader, distance, "details") : 0,
    };
    const struct profile_function *function =
        profile_identify_function(reader->dictionary, binary, identity);

    define(&reader->functions, function);
    return function;
}

static void read_locations(struct profile_reader *reader, const struct node *line)
{
    const struct profile_binary *binary =
        look_up(reader, &reader->binaries, get_count(reader, line, "binary"), "binary");
    uint64_t offset = get_hex(reader, line, "offset");
    uint64_t bias = get_hex(reader, line, "address") - offset;
    size_t runs = get_length(reader, line, "runs");

    if (!binary || !is_next(reader, line, &reader->locations))
        return;
    for (size_t i = 0, added = 0; i < runs; i++) {
        const struct node *run = cell(line, "runs", i), *head = node_at(run, 0);
        uint64_t address = offset + bias + node_integer(node_at(run, 1));
        const struct profile_function *function =
            node_text(head)
                ? read_new_function(reader, binary, node_text(head), cell(line, "details", added++),
                                    address)
                : look_up(reader, &reader->functions, as_count(reader, head, "runs"), "runs");

        for (size_t step = 1; function && step < node_length(run); step++) {
            offset += as_count(reader, node_at(run, step), "runs");
            define(&reader->locations,
                   profile_add_location(reader->dictionary, function, offset, offset + bias));
        }
    }
}

static void read_stacks(struct profile_reader *reader, const struct node *line)
{
    size_t length = get_length(reader, line, "frames");
    uint64_t caller_number = 0, location_number = 0;

    if (!is_next(reader, line, &reader->stacks))
        return;
    for (size_t i = 0; i < length; i += 2) {
        caller_number += as_step(reader, cell(line, "frames", i), "frames");
        location_number += as_step(reader, cell(line, "frames", i + 1), "frames");
        const struct profile_stack *caller =
            caller_number ? look_up(reader, &reader->stacks, caller_number - 1, "frames") : NULL;
        const struct profile_location *location =
            look_up(reader, &reader->locations, location_number, "frames");

        check(reader, !caller || caller->depth < PROFILE_MAX_DEPTH, "frames");
        if (reader->bad_key)
            return;
        define(&reader->stacks, profile_add_stack(reader->dictionary, caller, location));
    }
}

static void name_late(struct profile_reader *reader, const struct profile_location *location)
{
    const char *name = profile_awaits_name(location->function)
                           ? late_names_find(&reader->late, reader->copier_pid, location->address)
                           : NULL;

    if (!name)
        return;
    struct profile *profile = reader->interval;
    const struct profile_function *function = profile_add_function(
        profile, profile_add_binary(profile, BINARY_ANONYMOUS, PROFILE_ANONYMOUS, ""), name);

    profile_copy_replace(
        reader->copier, location,
        profile_add_location(profile, function, location->offset, location->address));
}

/* Processes share unnamed locations, and each has its own late names for them. */
static void start_process(struct profile_reader *reader, int pid)
{
    if (!reader->late.names || pid == reader->copier_pid)
        return;
    profile_copy_free(reader->copier);
    reader->copier = profile_copy_new(reader->interval);
    reader->copier_pid = pid;
}

/* The interval's copy of the line's thread, or NULL. */
static const struct profile_thread *get_thread(struct profile_reader *reader,
                                               const struct node *line)
{
    const struct profile_thread *thread =
        look_up(reader, &reader->threads, get_count(reader, line, "thread"), "thread");

    if (!thread)
        return NULL;
    start_process(reader, thread->who.pid);
    return profile_copy_thread(reader->copier, thread);
}

static uint64_t get_weight(struct profile_reader *reader, const struct node *line, const char *key,
                           size_t i, uint64_t samples)
{
    const struct node *weights = node_get(line, key);

    if (!weights)
        return 0;
    uint64_t weight = samples * get_count(reader, weights, "each");

    if (node_get(weights, "more"))
        weight +=
            get_count(reader, weights, "unit") * as_step(reader, cell(weights, "more", i), "more");
    check(reader, weight <= INT64_MAX, key);
    return weight;
}

static const struct profile_stack *copy_stack(struct profile_reader *reader,
                                              const struct profile_stack *stack)
{
    for (const struct profile_stack *frame = stack; reader->late.names && frame;
         frame = frame->caller)
        name_late(reader, frame->location);
    return profile_copy_stack(reader->copier, stack);
}

static void read_samples(struct profile_reader *reader, const struct node *line)
{
    const struct profile_thread *thread = get_thread(reader, line);
    const struct profile_setup *setup = &reader->interval->setup;
    size_t length = get_length(reader, line, "stacks");
    uint64_t number = 0, event = get_optional(reader, line, "event");

    if (!check(reader, event <= setup->other_count, "event"))
        return;
    for (size_t i = 0; i < length; i++) {
        number += as_step(reader, cell(line, "stacks", i), "stacks");
        const struct profile_stack *stack = look_up(reader, &reader->stacks, number, "stacks");
        uint64_t samples = as_count(reader, cell(line, "counts", i), "counts");
        struct profile_weight weight = {
            .cycles = get_weight(reader, line, "cycles", i, samples),
            .instructions = get_weight(reader, line, "instructions", i, samples),
        };

        profile_weight_set(
            &weight, setup, event,
            (struct event_weight){samples, get_weight(reader, line, "period", i, samples)});
        if (reader->bad_key)
            return;
        profile_add_sample(reader->interval, thread, copy_stack(reader, stack), &weight);
    }
}

static uint64_t get_outcome(struct profile_reader *reader, const struct node *line, const char *key,
                            size_t i)
{
    return node_get(line, key) ? as_count(reader, cell(line, key, i), key) : 0;
}

static void read_edges(struct profile_reader *reader, const struct node *line)
{
    bool ranges = !strcmp(get_text(reader, line, "type"), "ranges");
    const struct profile_thread *thread = get_thread(reader, line);
    size_t length = get_length(reader, line, "from");
    uint64_t number = 0;

    for (size_t i = 0; i < length; i++) {
        number += as_step(reader, cell(line, "from", i), "from");
        const struct profile_location *from = look_up(reader, &reader->locations, number, "from");
        const struct profile_location *to = look_up(
            reader, &reader->locations, number + as_step(reader, cell(line, "to", i), "to"), "to");
        struct profile_outcomes outcomes = {
            .count = as_count(reader, cell(line, "counts", i), "counts"),
            .mispredicts = get_outcome(reader, line, "mispredicts", i),
            .predicted = get_outcome(reader, line, "predicted", i),
            .cycles = get_outcome(reader, line, "cycles", i),
            .timed = get_outcome(reader, line, "timed", i),
        };

        check(reader, outcomes.mispredicts <= outcomes.count, "mispredicts");
        if (reader->bad_key || !from || !to ||
            !check(reader, !ranges || profile_is_range(from, to), "to"))
            return;
        name_late(reader, from);
        name_late(reader, to);
        from = profile_copy_location(reader->copier, from);
        to = profile_copy_location(reader->copier, to);
        if (ranges)
            profile_add_range(reader->interval, thread, from, to, outcomes.count);
        else
            profile_add_branch(reader->interval, thread, from, to, &outcomes);
    }
}

static void read_sleeps(struct profile_reader *reader, const struct node *line)
{
    char comm[ROW_COMM_SIZE];
    struct profile_sleep sleep = {
        .is_blocked = node_is_true(node_get(line, "blocked")),
        .thread = get_thread(reader, line),
        .waker = {WAKER_UNKNOWN, (int)(get_optional(reader, line, "waker_pid") & INT32_MAX), comm},
    };
    size_t length = get_length(reader, line, "stacks");
    uint64_t number = 0;

    jsonl_copy_text(comm, sizeof(comm), node_text(node_get(line, "waker_comm")));
    for (enum waker_kind kind = 0; kind < WAKER_KINDS; kind++)
        if (!strcmp(get_text(reader, line, "waker"), waker_kind_names[kind]))
            sleep.waker.kind = kind;
    for (size_t i = 0; i < length; i++) {
        number += as_step(reader, cell(line, "stacks", i), "stacks");
        const struct profile_stack *stack = look_up(reader, &reader->stacks, number, "stacks");

        sleep.amounts = (struct sleep_amounts){as_count(reader, cell(line, "ns", i), "ns"),
                                               as_count(reader, cell(line, "counts", i), "counts"),
                                               get_outcome(reader, line, "variance", i),
                                               get_outcome(reader, line, "earlier_ns", i)};
        if (reader->bad_key)
            return;
        sleep.stack = copy_stack(reader, stack);
        profile_add_sleep(reader->interval, &sleep);
    }
}

/* A cause from a later version is passed over. */
static void read_gap(struct profile_reader *reader, const struct node *line)
{
    const char *key = get_text(reader, line, "cause");
    int pid = (int)get_count(reader, line, "pid");

    for (enum name_gap cause = GAP_NONE + 1; cause < NAME_GAPS; cause++)
        if (!strcmp(key, name_gap_kinds[cause].key))
            profile_add_gap(reader->interval, pid, cause);
}

static const struct {
    const char *type;
    void (*read)(struct profile_reader *reader, const struct node *line);
    bool in_interval;
} line_types[] = {
    {"sampling", read_sampling, false}, {"sampled_thread", read_thread, false},
    {"binary", read_binary, false},     {"locations", read_locations, false},
    {"stacks", read_stacks, false},     {"samples", read_samples, true},
    {"branches", read_edges, true},     {"ranges", read_edges, true},
    {"name_gap", read_gap, true},       {"other_samples", read_samples, true},
    {"off_cpu", read_sleeps, true},
};

bool profile_line_defines(const char *type)
{
    for (size_t i = 0; i < ARRAY_SIZE(line_types); i++)
        if (*type == *line_types[i].type && !strcmp(type, line_types[i].type))
            return !line_types[i].in_interval && line_types[i].read != read_sampling;
    return false;
}

int profile_reader_read(struct profile_reader *reader, const char *type, const struct node *line,
                        struct failure *failure)
{
    for (size_t i = 0; i < ARRAY_SIZE(line_types); i++) {
        if (strcmp(type, line_types[i].type) != 0)
            continue;
        if (line_types[i].in_interval && !reader->interval)
            return fail(failure, EINVAL, "\"%s\" comes before its interval's \"sampling\" line",
                        type);
        reader->bad_key = NULL;
        line_types[i].read(reader, line);
        if (reader->bad_key)
            return fail(failure, EINVAL,
                        "\"%s\" of a \"%s\" line is missing, out of range, or refers to a line "
                        "that is missing",
                        reader->bad_key, type);
    }
    return 0;
}
