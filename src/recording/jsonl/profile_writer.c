/* Samples, branches and ranges go out a thread at a time, sorted, as columns of small numbers. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "recording/jsonl/late_names.h"
#include "recording/jsonl/lines.h"
#include "recording/jsonl/profile_dictionary.h"
#include "recording/jsonl/profile_lines.h"
#include "recording/jsonl/value.h"

#define MAX_VALUES 5
#define BYTES_PER_THING 100

/* A sample, branch or range, in the segment's numbers. */
struct line_entry {
    uint32_t thread, first, second;
    uint64_t values[MAX_VALUES];
};

typedef void (*line_filler)(json_t *line, const struct line_entry *entries, size_t count);

size_t profile_dictionary_bytes(const struct profile *dictionary)
{
    return BYTES_PER_THING * (dictionary->locations.count + dictionary->stacks.count +
                              4 * dictionary->functions.count + 2 * dictionary->threads.count);
}

static json_int_t in_range(uint64_t value)
{
    return value > INT64_MAX ? INT64_MAX : (json_int_t)value;
}

static json_t *add_column(json_t *object, const char *key)
{
    json_t *column = memory_check(json_array());

    json_object_set_new(object, key, column);
    return column;
}

static uint64_t sum_of(const struct line_entry *entries, size_t count, int value)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += entries[i].values[value];
    return sum;
}

static void add_values(json_t *line, const char *key, const struct line_entry *entries,
                       size_t count, int value)
{
    json_t *column = add_column(line, key);

    for (size_t i = 0; i < count; i++)
        profile_line_append(column, in_range(entries[i].values[value]));
}

static void add_firsts(json_t *line, const char *key, const struct line_entry *entries,
                       size_t count)
{
    json_t *column = add_column(line, key);

    for (size_t i = 0; i < count; i++)
        profile_line_append(column, entries[i].first - (i ? entries[i - 1].first : 0));
}

static void add_seconds(json_t *line, const char *key, const struct line_entry *entries,
                        size_t count)
{
    json_t *column = add_column(line, key);

    for (size_t i = 0; i < count; i++)
        profile_line_append(column, (int64_t)entries[i].second - entries[i].first);
}

/* A weight is `each` for every sample, plus a correction in units of at most a hundredth of `each`.
 * The digits below that are noise, and would be most of the file. */
static void add_weights(json_t *line, const char *key, const struct line_entry *entries,
                        size_t count, int value)
{
    uint64_t sum = sum_of(entries, count, value), samples = sum_of(entries, count, 0);
    uint64_t each = samples ? in_range(sum / samples) : 0, unit = 1;
    bool even = true;

    if (!sum)
        return;
    for (size_t i = 0; i < count; i++)
        even &= entries[i].values[value] == each * entries[i].values[0];
    if (even) {
        json_object_set_new(line, key, json_pack("{sI}", "each", (json_int_t)each));
        return;
    }
    while (unit <= each / 1000)
        unit *= 10;
    each -= each % unit;
    json_t *weights =
        memory_check(json_pack("{sI sI}", "each", (json_int_t)each, "unit", (json_int_t)unit));
    json_t *column = add_column(weights, "more");

    for (size_t i = 0; i < count; i++) {
        int64_t more = (int64_t)(entries[i].values[value] - each * entries[i].values[0]);

        profile_line_append(column, unit == 1 ? more : llround((double)more / (double)unit));
    }
    json_object_set_new(line, key, weights);
}

static void fill_samples(json_t *line, const struct line_entry *entries, size_t count)
{
    if (entries->values[4])
        json_object_set_new(line, "event", jsonl_count(entries->values[4]));
    add_firsts(line, "stacks", entries, count);
    add_values(line, "counts", entries, count, 0);
    add_weights(line, "period", entries, count, 1);
    add_weights(line, "cycles", entries, count, 2);
    add_weights(line, "instructions", entries, count, 3);
}

static void fill_edges(json_t *line, const struct line_entry *entries, size_t count)
{
    static const char *const keys[] = {"counts", "mispredicts", "predicted", "cycles", "timed"};

    add_firsts(line, "from", entries, count);
    add_seconds(line, "to", entries, count);
    for (int value = 0; value < MAX_VALUES; value++)
        if (value == 0 || sum_of(entries, count, value))
            add_values(line, keys[value], entries, count, value);
}

static int by_thread(const void *left, const void *right)
{
    const struct line_entry *a = left, *b = right;

    if (a->thread != b->thread)
        return ORDER(a->thread, b->thread);
    return a->first != b->first ? ORDER(a->first, b->first) : ORDER(a->second, b->second);
}

/* Takes the entries. */
static void write_entries(const char *type, line_filler fill, struct line_entry *entries,
                          size_t count, FILE *out)
{
    qsort(entries, count, sizeof(*entries), by_thread);
    for (size_t start = 0, end = 0; start < count; start = end) {
        json_t *line = memory_check(
            json_pack("{ss sI}", "type", type, "thread", (json_int_t)entries[start].thread));

        while (end < count && end - start < PROFILE_LINE_ENTRIES &&
               entries[end].thread == entries[start].thread)
            end++;
        fill(line, entries + start, end - start);
        jsonl_write(out, line);
    }
    free(entries);
}

static void write_samples(const struct profile *profile, size_t event,
                          const struct profile_numbers *numbers, FILE *out)
{
    struct line_entry *entries = memory_new(profile->samples.count, sizeof(*entries));
    size_t count = 0, cycles, instructions;
    /* Where they are sampled too, the reader gets them from those samples. */
    bool has_ipc = !event && !profile_setup_find_ipc(&profile->setup, &cycles, &instructions);

    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = profile->samples.items[i];
        struct event_weight own = profile_weight_of(&sample->weight, event);

        if (own.samples || !profile->setup.other_count)
            entries[count++] = (struct line_entry){
                .thread = numbers->threads[sample->thread->index],
                .first = numbers->stacks[sample->stack->index],
                .values = {own.samples, own.period, has_ipc ? sample->weight.cycles : 0,
                           has_ipc ? sample->weight.instructions : 0, event},
            };
    }
    write_entries(event ? "other_samples" : "samples", fill_samples, entries, count, out);
}

static void write_branches(const struct profile *profile, const struct profile_numbers *numbers,
                           FILE *out)
{
    struct line_entry *entries = memory_new(profile->branches.count, sizeof(*entries));

    for (size_t i = 0; i < profile->branches.count; i++) {
        const struct profile_branch *branch = profile->branches.items[i];
        const struct profile_outcomes *was = &branch->outcomes;

        entries[i] = (struct line_entry){
            .thread = numbers->threads[branch->thread->index],
            .first = numbers->locations[branch->from->index],
            .second = numbers->locations[branch->to->index],
            .values = {was->count, was->mispredicts, was->predicted, was->cycles, was->timed},
        };
    }
    write_entries("branches", fill_edges, entries, profile->branches.count, out);
}

static void write_ranges(const struct profile *profile, const struct profile_numbers *numbers,
                         FILE *out)
{
    struct line_entry *entries = memory_new(profile->ranges.count, sizeof(*entries));

    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct profile_range *range = profile->ranges.items[i];

        entries[i] = (struct line_entry){
            .thread = numbers->threads[range->thread->index],
            .first = numbers->locations[range->start->index],
            .second = numbers->locations[range->end->index],
            .values = {range->count},
        };
    }
    write_entries("ranges", fill_edges, entries, profile->ranges.count, out);
}

static int by_sleeper(const void *left, const void *right)
{
    const struct profile_sleep *a = *(void *const *)left, *b = *(void *const *)right;

    return ORDER(a->thread->index, b->thread->index) ?: ORDER(a->is_blocked, b->is_blocked)
        ?: ORDER(a->waker.kind, b->waker.kind) ?: ORDER(a->waker.pid, b->waker.pid) ?: strcmp(a->waker.comm, b->waker.comm);
}

/* All of `sleeps` have one thread and one waker. */
static void write_sleep_line(const struct profile_sleep **sleeps, size_t count,
                             const struct profile_numbers *numbers, FILE *out)
{
    const struct profile_waker *waker = &sleeps[0]->waker;
    struct line_entry *entries = memory_new(count, sizeof(*entries));
    json_t *line = memory_check(json_pack("{ss sI ss}", "type", "off_cpu", "thread",
                                          (json_int_t)numbers->threads[sleeps[0]->thread->index],
                                          "waker", waker_kind_names[waker->kind]));

    for (size_t i = 0; i < count; i++)
        entries[i] = (struct line_entry){.first = numbers->stacks[sleeps[i]->stack->index],
                                         .values = {sleeps[i]->amounts.count, sleeps[i]->amounts.ns,
                                                    sleeps[i]->amounts.variance,
                                                    sleeps[i]->amounts.earlier_ns}};
    qsort(entries, count, sizeof(*entries), by_thread);
    if (waker->kind == WAKER_TASK) {
        json_object_set_new(line, "waker_pid", json_integer(waker->pid));
        json_object_set_new(line, "waker_comm", jsonl_text(waker->comm));
    }
    if (sleeps[0]->is_blocked)
        json_object_set_new(line, "blocked", json_true());
    add_firsts(line, "stacks", entries, count);
    add_values(line, "counts", entries, count, 0);
    add_values(line, "ns", entries, count, 1);
    if (sum_of(entries, count, 2))
        add_values(line, "variance", entries, count, 2);
    if (sum_of(entries, count, 3))
        add_values(line, "earlier_ns", entries, count, 3);
    jsonl_write(out, line);
    free(entries);
}

static void write_sleeps(const struct profile *profile, const struct profile_numbers *numbers,
                         FILE *out)
{
    size_t count = profile->sleeps.count;
    const struct profile_sleep **sorted = memory_new(count, sizeof(*sorted));

    for (size_t i = 0; i < count; i++)
        sorted[i] = profile->sleeps.items[i];
    qsort(sorted, count, sizeof(*sorted), by_sleeper);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && end - start < PROFILE_LINE_ENTRIES &&
               !by_sleeper(&sorted[start], &sorted[end]))
            end++;
        write_sleep_line(sorted + start, end - start, numbers, out);
    }
    free(sorted);
}

json_t *profile_setup_to_json(const struct profile *profile, const char *type)
{
    const struct profile_setup *setup = &profile->setup;
    json_t *lost = memory_check(json_object());
    json_t *line =
        memory_check(json_pack("{ss so sI sb sb so}", "type", type, "event",
                               jsonl_text(setup->event), setup->period ? "period" : "frequency",
                               in_range(setup->period ? setup->period : setup->frequency), "stacks",
                               setup->stacks, "branches", setup->branches, "lost", lost));

    json_t *others = setup->other_count ? add_column(line, "other_events") : NULL;

    for (size_t i = 0; i < setup->other_count; i++)
        json_array_append_new(others, jsonl_text(setup->others[i]));
    if (*setup->topdown.method)
        json_object_set_new(line, "topdown", topdown_setup_to_json(&setup->topdown));
    if (setup->some_branches)
        json_object_set_new(line, "some_branches", json_true());
    if (setup->unwound)
        json_object_set_new(line, "unwound", json_true());
    if (setup->sleeps)
        json_object_set_new(line, "off_cpu", json_true());
    if (setup->no_counter)
        json_object_set_new(line, "no_counter", json_true());
    for (size_t kind = 0; kind < PROFILE_LOSS_KINDS; kind++)
        if (profile_loss(&profile->lost, kind))
            json_object_set_new(lost, profile_loss_kinds[kind].key,
                                json_integer(in_range(profile_loss(&profile->lost, kind))));
    return line;
}

static void write_gaps(const struct profile *profile, FILE *out)
{
    for (size_t i = 0; i < profile->gaps.count; i++) {
        const struct profile_gap *gap = profile->gaps.items[i];

        jsonl_write(out, memory_check(json_pack("{ss si ss}", "type", "name_gap", "pid", gap->pid,
                                                "cause", name_gap_kinds[gap->cause].key)));
    }
}

void profile_lines_write(struct profile *dictionary, const struct profile *profile, FILE *out)
{
    jsonl_write(out, profile_setup_to_json(profile, "sampling"));
    struct profile_numbers numbers = profile_dictionary_extend(dictionary, profile, out);

    for (size_t event = 0; event <= profile->setup.other_count; event++)
        write_samples(profile, event, &numbers, out);
    write_branches(profile, &numbers, out);
    write_ranges(profile, &numbers, out);
    write_sleeps(profile, &numbers, out);
    write_gaps(profile, out);
    late_names_write(profile, out);
    free(numbers.locations);
    free(numbers.stacks);
    free(numbers.threads);
}
