#include "recording/jsonl/profile_dictionary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "recording/jsonl/lines.h"

#define MAX_STEP (1ULL << 32)

void profile_line_append(json_t *array, int64_t number)
{
    json_array_append_new(array, memory_check(json_integer(number)));
}

static void finish_line(json_t *line, FILE *out)
{
    if (line)
        jsonl_write(out, line);
}

static uint32_t number_thread(struct profile *dictionary, const struct identity *who, FILE *out)
{
    size_t count = dictionary->threads.count;
    uint32_t number = profile_add_thread(dictionary, who)->index;

    if (number < count)
        return number;
    json_t *line = memory_check(
        json_pack("{ss sI sI sI sI si si}", "type", "sampled_thread", "number", (json_int_t)number,
                  "id", (json_int_t)who->thread_id, "process_id", (json_int_t)who->process_id,
                  "image", (json_int_t)who->image, "pid", who->pid, "tid", who->tid));

    json_object_set_new(line, "comm", jsonl_text(who->comm));
    json_object_set_new(line, "process_comm", jsonl_text(who->process_comm));
    identity_strings_to_json(line, who, 0);
    finish_line(line, out);
    return number;
}

static const struct profile_binary *number_binary(struct profile *dictionary,
                                                  const struct profile_binary *binary, FILE *out)
{
    size_t count = dictionary->binaries.count;

    binary = profile_add_binary(dictionary, binary->type, binary->path, binary->build_id);
    if (binary->index == count)
        finish_line(json_pack("{ss sI ss ss ss}", "type", "binary", "number", (json_int_t)count,
                              "kind", binary_type_names[binary->type], "path", binary->path,
                              "build_id", binary->build_id),
                    out);
    return binary;
}

/* A "locations" line in the making: rising offsets in one binary, in runs of one function. */
struct location_line {
    json_t *line, *runs, *run, *details;
    const struct profile_location *last;
    size_t entries, name_bytes;
};

static bool can_follow(const struct location_line *open, const struct profile_location *location)
{
    const struct profile_location *last = open->last;

    return last && open->entries < PROFILE_LINE_ENTRIES &&
           open->name_bytes < PROFILE_LINE_NAME_BYTES &&
           location->function->binary == last->function->binary &&
           location->offset - last->offset < MAX_STEP &&
           location->address - location->offset == last->address - last->offset;
}

static void start_locations(struct location_line *open, const struct profile_location *first)
{
    *open = (struct location_line){
        .runs = memory_check(json_array()), .details = memory_check(json_array()), .last = first};
    open->line = memory_check(json_pack(
        "{ss sI sI so so so so}", "type", "locations", "number", (json_int_t)first->index, "binary",
        (json_int_t)first->function->binary->index, "offset",
        json_sprintf("0x%" PRIx64, first->offset), "address",
        json_sprintf("0x%" PRIx64, first->address), "runs", open->runs, "details", open->details));
}

/* What tells a new function from its namesakes, less what is unknown at the end. */
static void write_details(struct location_line *open, const struct profile_location *first)
{
    const struct function_identity *identity = &first->function->identity;
    json_t *details = memory_check(json_array());

    if (identity->start)
        profile_line_append(details, (int64_t)(first->address - identity->start));
    if (identity->start && (*identity->parameters || *identity->source))
        json_array_append_new(details, json_string(identity->parameters));
    if (identity->start && *identity->source)
        json_array_append_new(details, json_string(identity->source));
    json_array_append_new(open->details, details);
    open->name_bytes +=
        strlen(identity->plain) + strlen(identity->parameters) + strlen(identity->source);
}

static void write_location(struct location_line *open, const struct profile_location *location,
                           bool new_function, FILE *out)
{
    const struct profile_function *function = location->function;

    if (!can_follow(open, location)) {
        finish_line(open->line, out);
        start_locations(open, location);
    }
    if (!open->run || function != open->last->function) {
        open->run = memory_check(new_function ? json_pack("[s]", function->identity.plain)
                                              : json_pack("[I]", (json_int_t)function->index));
        json_array_append_new(open->runs, open->run);
        if (new_function)
            write_details(open, location);
    }
    profile_line_append(open->run, location->offset - open->last->offset);
    open->last = location;
    open->entries++;
}

static int by_place(const void *left, const void *right)
{
    const struct profile_location *a = *(void *const *)left, *b = *(void *const *)right;
    int order = ORDER(a->function->binary->index, b->function->binary->index);

    return order ? order : ORDER(a->offset, b->offset);
}

static void number_locations(struct profile *dictionary, const struct profile *profile,
                             uint32_t *numbers, FILE *out)
{
    size_t count = profile->locations.count;
    const struct profile_location **sorted = memory_new(count, sizeof(*sorted));
    const struct profile_binary *binary = NULL;
    const struct profile_function *function = NULL;
    struct location_line open = {0};

    for (size_t i = 0; i < count; i++)
        sorted[i] = profile->locations.items[i];
    qsort(sorted, count, sizeof(*sorted), by_place);
    for (size_t i = 0; i < count; i++) {
        const struct profile_function *wanted = sorted[i]->function;
        size_t functions = dictionary->functions.count, locations = dictionary->locations.count;

        if (i == 0 || wanted->binary != sorted[i - 1]->function->binary)
            binary = number_binary(dictionary, wanted->binary, out);
        if (i == 0 || wanted != sorted[i - 1]->function)
            function = profile_identify_function(dictionary, binary, wanted->identity);
        const struct profile_location *location =
            profile_add_location(dictionary, function, sorted[i]->offset, sorted[i]->address);

        numbers[sorted[i]->index] = location->index;
        if (location->index == locations)
            write_location(&open, location, function->index == functions, out);
    }
    finish_line(open.line, out);
    free(sorted);
}

struct frame {
    const struct profile_stack *stack;
    uint32_t caller, location; /* the segment's numbers; `caller` is one more, or 0 for none */
};

/* A "stacks" line in the making. */
struct stack_line {
    json_t *line, *frames;
    struct frame last;
};

static void write_frame(struct stack_line *open, const struct frame *frame, uint32_t number,
                        FILE *out)
{
    if (!open->line || json_array_size(open->frames) == 2 * PROFILE_LINE_ENTRIES) {
        finish_line(open->line, out);
        *open = (struct stack_line){.frames = memory_check(json_array())};
        open->line = memory_check(json_pack("{ss sI so}", "type", "stacks", "number",
                                            (json_int_t)number, "frames", open->frames));
    }
    profile_line_append(open->frames, (int64_t)frame->caller - open->last.caller);
    profile_line_append(open->frames, (int64_t)frame->location - open->last.location);
    open->last = *frame;
}

static int by_depth(const void *left, const void *right)
{
    const struct frame *a = left, *b = right;

    return ORDER(a->stack->depth, b->stack->depth);
}

static int by_caller(const void *left, const void *right)
{
    const struct frame *a = left, *b = right;

    return a->caller != b->caller ? ORDER(a->caller, b->caller) : ORDER(a->location, b->location);
}

/* Frames of one depth, whose callers have numbers. Sorting them keeps the differences short. */
static void number_level(struct profile *dictionary, struct frame *frames, size_t count,
                         struct profile_numbers *numbers, struct stack_line *open, FILE *out)
{
    for (size_t i = 0; i < count; i++) {
        const struct profile_stack *stack = frames[i].stack;

        frames[i].caller = stack->caller ? numbers->stacks[stack->caller->index] + 1 : 0;
        frames[i].location = numbers->locations[stack->location->index];
    }
    qsort(frames, count, sizeof(*frames), by_caller);
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        size_t stacks = dictionary->stacks.count;
        const struct profile_stack *stack = profile_add_stack(
            dictionary, frame->caller ? dictionary->stacks.items[frame->caller - 1] : NULL,
            dictionary->locations.items[frame->location]);

        numbers->stacks[frame->stack->index] = stack->index;
        if (stack->index == stacks)
            write_frame(open, frame, stack->index, out);
    }
}

static void number_stacks(struct profile *dictionary, const struct profile *profile,
                          struct profile_numbers *numbers, FILE *out)
{
    size_t count = profile->stacks.count;
    struct frame *frames = memory_new(count, sizeof(*frames));
    struct stack_line open = {0};

    for (size_t i = 0; i < count; i++)
        frames[i].stack = profile->stacks.items[i];
    qsort(frames, count, sizeof(*frames), by_depth);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && frames[end].stack->depth == frames[start].stack->depth)
            end++;
        number_level(dictionary, frames + start, end - start, numbers, &open, out);
    }
    finish_line(open.line, out);
    free(frames);
}

struct profile_numbers profile_dictionary_extend(struct profile *dictionary,
                                                 const struct profile *profile, FILE *out)
{
    struct profile_numbers numbers = {
        .locations = memory_new(profile->locations.count, sizeof(uint32_t)),
        .stacks = memory_new(profile->stacks.count, sizeof(uint32_t)),
        .threads = memory_new(profile->threads.count, sizeof(uint32_t)),
    };

    for (size_t i = 0; i < profile->threads.count; i++)
        numbers.threads[i] = number_thread(dictionary, &profile->threads.items[i]->who, out);
    number_locations(dictionary, profile, numbers.locations, out);
    number_stacks(dictionary, profile, &numbers, out);
    return numbers;
}
