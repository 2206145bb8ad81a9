#include "recording/recording.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/progress.h"
#include "metric/formula.h"
#include "recording/jsonl/index.h"
#include "recording/jsonl/lines.h"
#include "recording/jsonl/profile_lines.h"

struct recording {
    struct source source;
    struct line_file *file;
    struct recording_index index;
    size_t *chosen; /* the intervals in the range */
    size_t count, position;
    /* Samples refer to names that came earlier in their segment. This reader has seen the index's
     * definitions from `segment_start` up to `unseen`. */
    struct profile_reader *profiles;
    size_t segment_start, unseen;
    bool warned_of_gap;
};

static int row_type_of(const char *type)
{
    for (int candidate = ROW_TASK; candidate <= ROW_TOTAL; candidate++)
        if (!strcmp(type, row_type_name(candidate)))
            return candidate;
    return -1;
}

static int read_line(struct recording *recording, const char *type, struct snapshot *snapshot,
                     struct failure *failure)
{
    int row_type = row_type_of(type);
    const struct node *line;
    int error = line_file_parse(recording->file, &line, failure);

    if (error)
        return error;
    error = row_type >= 0 ? row_line_read(line, row_type, snapshot, failure)
                          : profile_reader_read(recording->profiles, type, line, failure);
    return error ? line_file_blame(recording->file, error, failure) : 0;
}

static int next_line(struct recording *recording, const char **type, struct failure *failure)
{
    int found = line_file_next(recording->file, type, failure);

    return found > 0 ? 0
           : found   ? found
                     : fail(failure, ESTALE, "%s changed while it was being read",
                            line_file_name(recording->file));
}

static void forget_names(struct recording *recording)
{
    profile_reader_free(recording->profiles);
    recording->profiles = NULL;
}

static int read_interval(struct recording *recording, size_t interval, struct snapshot *snapshot,
                         struct failure *failure)
{
    const struct interval_entry *entry = &recording->index.intervals[interval];
    size_t definition = entry->definitions_end;
    const char *type = "";
    int error = 0;

    profile_reader_use_late_names(
        recording->profiles,
        (struct late_names_reach){recording->index.late_names, interval, entry->end});
    line_file_seek(recording->file, entry->place);
    while (!error && strcmp(type, "total") != 0 &&
           !(error = next_line(recording, &type, failure))) {
        definition += profile_line_defines(type);
        error = read_line(recording, type, snapshot, failure);
    }
    snapshot->profile = profile_reader_take(recording->profiles);
    recording->unseen = MAX(recording->unseen, definition);
    return error;
}

static bool is_in_segment(const struct recording *recording, const struct interval_entry *entry)
{
    return recording->profiles && entry->segment_start == recording->segment_start;
}

/* Reads the definitions that come before the interval. Returns 1 if the deadline came first. */
static int catch_up(struct recording *recording, const struct interval_entry *entry,
                    uint64_t deadline_ns, struct failure *failure)
{
    const char *type;
    int error = 0;

    if (!is_in_segment(recording, entry)) {
        forget_names(recording);
        recording->profiles = profile_reader_new();
        recording->segment_start = recording->unseen = entry->segment_start;
    }
    while (!error && recording->unseen < entry->definitions_end) {
        if (duration_now(CLOCK_MONOTONIC) > deadline_ns)
            return 1;
        line_file_seek(recording->file, recording->index.definitions[recording->unseen++]);
        error = next_line(recording, &type, failure) ?: read_line(recording, type, NULL, failure);
    }
    if (error)
        forget_names(recording);
    return error;
}

static int recording_prepare(struct source *source, size_t interval, uint64_t deadline_ns,
                             double *share, struct failure *failure)
{
    struct recording *recording = (struct recording *)source;
    const struct interval_entry *entry = &recording->index.intervals[recording->chosen[interval]];
    /* Only to ask, the names of the segment at hand aren't thrown away. */
    int result = !deadline_ns && !is_in_segment(recording, entry)
                     ? 1
                     : catch_up(recording, entry, deadline_ns, failure);

    *share = result > 0 && deadline_ns ? (double)(recording->unseen - entry->segment_start) /
                                             (double)(entry->definitions_end - entry->segment_start)
                                       : !result;
    return MIN(result, 0);
}

/* Lines of an unknown type are passed over, so this is how a lost or mangled row comes to light. */
static void warn_if_rows_are_missing(struct recording *recording, const struct snapshot *snapshot)
{
    uint64_t cpu_ns = (snapshot->other ? snapshot->other->usage.cpu_ns : 0) +
                      (snapshot->unattributed ? snapshot->unattributed->usage.cpu_ns : 0);

    for (size_t i = 0; i < snapshot->row_count; i++)
        cpu_ns += snapshot->rows[i]->usage.cpu_ns;
    if (cpu_ns == snapshot->total->usage.cpu_ns || recording->warned_of_gap)
        return;
    warnings_add(&recording->source.warnings,
                 memory_printf("%s, line %zu: the rows before this total don't add up to it; some "
                               "are missing or changed",
                               line_file_name(recording->file),
                               line_file_place(recording->file).number));
    recording->warned_of_gap = true;
}

static int recording_next(struct source *source, struct snapshot **out, struct failure *failure)
{
    struct recording *recording = (struct recording *)source;

    if (recording->position >= recording->count)
        return 0;
    size_t interval = recording->chosen[recording->position];
    struct snapshot *snapshot = snapshot_new(source->layout);
    int error = catch_up(recording, &recording->index.intervals[interval], UINT64_MAX, failure);

    if (!error)
        error = read_interval(recording, interval, snapshot, failure);
    if (error) {
        snapshot_free(snapshot);
        forget_names(recording);
        progress_tell("", 1);
        return error;
    }
    warn_if_rows_are_missing(recording, snapshot);
    recording->position++;
    progress_tell("Reading the recording", (double)recording->position / (double)recording->count);
    *out = snapshot;
    return 1;
}

static void recording_close(struct source *source)
{
    struct recording *recording = (struct recording *)source;

    profile_reader_free(recording->profiles);
    recording_index_release(&recording->index);
    line_file_close(recording->file);
    warnings_release(&source->warnings);
    free(recording->chosen);
    free(recording);
}

static size_t recording_interval_count(const struct source *source)
{
    return ((const struct recording *)source)->count;
}

static void recording_seek(struct source *source, size_t interval)
{
    ((struct recording *)source)->position = interval;
}

static uint64_t recording_interval_time(const struct source *source, size_t interval)
{
    const struct recording *recording = (const struct recording *)source;

    return recording->index.intervals[recording->chosen[interval]].end;
}

static const struct source_ops recording_ops = {
    .next = recording_next,
    .close = recording_close,
    .interval_count = recording_interval_count,
    .prepare = recording_prepare,
    .seek = recording_seek,
    .interval_time = recording_interval_time,
};

/* Intervals never end on round times, so a sliver of overlap doesn't count. */
static bool overlaps(const struct interval_entry *interval, uint64_t from, uint64_t to)
{
    uint64_t sliver = (interval->end - interval->start) / 10;

    if (sliver > (to - from) / 4)
        sliver = (to - from) / 4;
    return interval->end - sliver >= from && interval->start + sliver <= to;
}

static int choose_intervals(struct recording *recording, const struct time_range *range,
                            struct failure *failure)
{
    const struct recording_index *index = &recording->index;
    uint64_t start = UINT64_MAX, end = 0, from, to;
    char first[TIME_TEXT_SIZE], last[TIME_TEXT_SIZE];

    for (size_t i = 0; i < index->count; i++) {
        start = index->intervals[i].start < start ? index->intervals[i].start : start;
        end = index->intervals[i].end > end ? index->intervals[i].end : end;
    }
    time_range_resolve(range ? range : &(struct time_range){0}, start, end, &from, &to);
    if (from > to)
        return fail_usage(failure, "--from (%s) is later than --to (%s)",
                          time_format(first, from, false), time_format(last, to, false));
    recording->chosen = memory_new(index->count, sizeof(*recording->chosen));
    for (size_t i = 0; i < index->count; i++)
        if (overlaps(&index->intervals[i], from, to))
            recording->chosen[recording->count++] = i;
    if (!recording->count)
        return fail(failure, ENODATA, "%s has nothing in that range: it runs from %s to %s",
                    line_file_name(recording->file), time_format(first, start, false),
                    time_format(last, end, false));
    return 0;
}

static void warn_if_cut_short(struct recording *recording, bool was_growing)
{
    const struct recording_index *index = &recording->index;
    char time[TIME_TEXT_SIZE];

    if (!index->ended && !was_growing)
        warnings_add(
            &recording->source.warnings,
            memory_printf("%s is cut short; using it up to its last whole interval, at %s",
                          line_file_name(recording->file),
                          time_format(time, index->intervals[index->count - 1].end, false)));
}

int recording_open(struct source **source, const char *path, const struct time_range *range,
                   struct failure *failure)
{
    struct recording *recording = memory_new(1, sizeof(*recording));
    int error = line_file_open(&recording->file, path, failure);
    bool growing = !error && line_file_is_growing(recording->file);

    if (!error)
        error = recording_index_build(&recording->index, recording->file, failure);
    if (!error)
        error = choose_intervals(recording, range, failure);
    if (error) {
        recording_close(&recording->source);
        return error;
    }
    recording->source = (struct source){.ops = &recording_ops,
                                        .layout = recording->index.layout,
                                        .keys = recording->index.keys,
                                        .fd = -1,
                                        .name = line_file_name(recording->file)};
    warn_if_cut_short(recording, growing);
    *source = &recording->source;
    return 0;
}

int recording_add_metrics(struct source *source, const struct definitions *metrics,
                          struct failure *failure)
{
    return formula_add_to_recorded(((struct recording *)source)->index.layout, metrics, failure);
}
