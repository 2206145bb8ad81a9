#include "recording/jsonl/index.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/progress.h"
#include "recording/jsonl/lines.h"
#include "recording/jsonl/profile_lines.h"

#define MAX_NOTES 256

static bool same_kind(const struct core_kind *a, const struct core_kind *b)
{
    if (strcmp(a->name, b->name) != 0 || a->counter_count != b->counter_count ||
        strcmp(a->topdown.method, b->topdown.method) != 0 || a->topdown.width != b->topdown.width)
        return false;
    for (size_t c = 0; c < a->counter_count; c++)
        if (strcmp(a->counters[c].name, b->counters[c].name) != 0 ||
            a->counters[c].scale != b->counters[c].scale ||
            a->counters[c].rotates != b->counters[c].rotates)
            return false;
    return true;
}

static bool same_counts(const struct layout *a, const struct layout *b)
{
    if (a->kind_count != b->kind_count || a->user_only != b->user_only ||
        a->kernel_only != b->kernel_only || a->off_cpu != b->off_cpu)
        return false;
    for (size_t k = 0; k < a->kind_count; k++)
        if (!same_kind(&a->kinds[k], &b->kinds[k]))
            return false;
    return true;
}

static int read_header(struct recording_index *index, const struct node *line,
                       struct failure *failure)
{
    struct layout *layout;
    unsigned keys;

    if (!index->layout)
        return header_line_read(line, &index->layout, &index->keys, failure);
    int error = header_line_read(line, &layout, &keys, failure);

    if (error)
        return error;
    if (keys != index->keys || !same_counts(layout, index->layout))
        error = fail(failure, EINVAL,
                     "this header has other events or keys than the first, so their rows don't "
                     "add up; split the file here");
    for (size_t i = 0; i < layout->note_count && index->layout->note_count < MAX_NOTES; i++)
        layout_add_note(index->layout, "%s", layout->notes[i]);
    index->layout->extras &= layout->extras;
    layout_free(layout);
    return error;
}

static int read_total(struct recording_index *index, const struct node *line,
                      struct interval_entry entry, struct failure *failure)
{
    const struct node *time = node_get(line, "time");
    uint64_t length;

    if (!node_is_number(time) || !jsonl_get_time(time, &entry.end) ||
        !jsonl_get_count(node_get(line, "interval_ns"), &length))
        return fail(failure, EINVAL, "a total needs a valid \"time\" and \"interval_ns\"");
    entry.start = entry.end > length ? entry.end - length : 0;
    *memory_append(index->intervals, index->count, index->capacity) = entry;
    return 0;
}

static int read_late_names(struct recording_index *index, struct line_file *file,
                           struct failure *failure)
{
    const struct node *line;
    int error = line_file_parse(file, &line, failure);

    if (!error && (error = late_names_read(&index->late_names, line, index->count, failure)))
        return line_file_blame(file, error, failure);
    return error;
}

/* `open` is the interval whose lines are passing. */
static int index_line(struct recording_index *index, struct line_file *file, const char *type,
                      struct interval_entry *open, struct failure *failure)
{
    bool header = !strcmp(type, "header"), total = !strcmp(type, "total");
    const struct node *line;

    index->ended = !strcmp(type, "end");
    if (!header && !index->layout)
        return line_file_blame(
            file, fail(failure, EINVAL, "a recording starts with a \"header\" line, not this"),
            failure);
    if (profile_line_defines(type))
        *memory_append(index->definitions, index->definition_count, index->definition_capacity) =
            line_file_current(file);
    if (!header && !total)
        return strcmp(type, LATE_NAMES_TYPE) ? 0 : read_late_names(index, file, failure);
    int error = line_file_parse(file, &line, failure);

    if (error)
        return error;
    error = header ? read_header(index, line, failure) : read_total(index, line, *open, failure);
    open->place = line_file_place(file);
    open->definitions_end = index->definition_count;
    if (header)
        open->segment_start = index->definition_count;
    progress_tell("Opening the recording", line_file_share_read(file));
    return error ? line_file_blame(file, error, failure) : 0;
}

int recording_index_build(struct recording_index *index, struct line_file *file,
                          struct failure *failure)
{
    struct interval_entry open = {0};
    const char *type;
    int result;

    while ((result = line_file_next(file, &type, failure)) > 0) {
        result = index_line(index, file, type, &open, failure);
        if (result)
            break;
    }
    progress_tell("", 1);
    late_names_sort(index->late_names);
    if (result || index->count)
        return result;
    if (!index->layout)
        return fail(failure, ENODATA, "%s is empty", line_file_name(file));
    if (line_file_is_growing(file))
        return fail(failure, ENODATA, "%s is being recorded, and has no whole interval yet",
                    line_file_name(file));
    return fail(failure, ENODATA, "%s ends at line %zu, before the \"total\" of its first interval",
                line_file_name(file), line_file_place(file).number);
}

void recording_index_release(struct recording_index *index)
{
    layout_free(index->layout);
    late_names_free(index->late_names);
    free(index->intervals);
    free(index->definitions);
}
