/* The file is a run of segments, each of which starts with a header and needs nothing before it, so
 * the oldest can be dropped. --max-size is spent in thirds: the file fills two, and then the newest
 * third is copied to take its place. No segment may be larger than that. */
#include "recording/recorder.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/output_file.h"
#include "metric/ranking.h"
#include "metric/rollup.h"
#include "recording/jsonl/lines.h"
#include "recording/jsonl/profile_lines.h"

#define SEGMENTS_KEPT 4 /* more would drop in finer steps, but repeat the names more often */
#define MAX_NAME_BYTES (8 * 1024 * 1024)
#define END_LINE_BYTES 512

struct recording_segment {
    uint64_t bytes, ns;
};

struct recorder {
    const struct layout *layout;
    struct recorder_options options;
    struct output_file *file;
    struct rollup *rollup;
    struct profile *dictionary;
    struct recording_segment *segments;
    size_t segment_count, segment_capacity;
    struct recorder_totals totals;
    struct cost cost;
    bool warned;
};

/* An interval's lines, and how much of the interval they hold. */
struct draft {
    char *text;
    size_t size, profile_size;
    bool new_segment, without_profile;
    size_t limit; /* of rows */
};

static uint64_t third(const struct recorder *recorder)
{
    return recorder->options.max_bytes ? recorder->options.max_bytes / 3 - END_LINE_BYTES
                                       : UINT64_MAX / 4;
}

static struct recording_segment *newest(const struct recorder *recorder)
{
    return &recorder->segments[recorder->segment_count - 1];
}

static FILE *draft_open(struct recorder *recorder, struct draft *draft)
{
    free(draft->text);
    FILE *out = memory_check(open_memstream(&draft->text, &draft->size));

    if (draft->new_segment) {
        header_line_write(out, recorder->layout, recorder->options.keys);
        profile_free(recorder->dictionary);
        recorder->dictionary = profile_new();
    }
    return out;
}

static void draft_close(struct draft *draft, FILE *out)
{
    bool failed = ferror(out);

    memory_check(fclose(out) || failed ? NULL : draft->text);
}

static int draft_commit(struct recorder *recorder, struct draft *draft, uint64_t ns,
                        struct failure *failure)
{
    if (draft->new_segment)
        *memory_append(recorder->segments, recorder->segment_count, recorder->segment_capacity) =
            (struct recording_segment){0};
    newest(recorder)->bytes += draft->size;
    newest(recorder)->ns += ns;
    return output_file_append(recorder->file, draft->text, draft->size, failure);
}

int recorder_open(struct recorder **out, const struct layout *layout,
                  const struct recorder_options *options, struct failure *failure)
{
    struct recorder *recorder = memory_new(1, sizeof(*recorder));
    struct draft draft = {.new_segment = true};
    int error = 0;

    recorder->layout = layout;
    recorder->options = *options;
    recorder->rollup = rollup_new(layout, options->keys);
    draft_close(&draft, draft_open(recorder, &draft));
    if (draft.size > third(recorder))
        error = fail_usage(failure, "--max-size is too small for these events");
    if (!error)
        error = output_file_create(&recorder->file, options->path,
                                   options->keep_ns || options->max_bytes ? OUTPUT_FLIGHT_RECORDING
                                                                          : OUTPUT_RECORDING,
                                   options->warnings, failure);
    if (!error)
        error = draft_commit(recorder, &draft, 0, failure);
    free(draft.text);
    if (error) {
        recorder_close(recorder);
        return error;
    }
    *out = recorder;
    return 0;
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder)
        return;
    output_file_close(recorder->file);
    rollup_free(recorder->rollup);
    profile_free(recorder->dictionary);
    free(recorder->segments);
    free(recorder);
}

static void draft_write(struct recorder *recorder, struct draft *draft, const struct snapshot *sums,
                        const struct profile *profile)
{
    struct line_style style = {.keys = recorder->options.keys, .compact = true};
    FILE *out = draft_open(recorder, draft);
    struct ranking ranking;

    ranking_make(&ranking, sums, NULL, draft->limit);
    for (size_t i = 0; i < ranking.count; i++)
        row_line_write(out, sums, ranking.rows[i], style);
    long before = ftell(out);

    if (profile && !draft->without_profile)
        profile_lines_write(recorder->dictionary, profile, out);
    draft->profile_size = ftell(out) - before;
    closing_lines_write(out, sums, ranking.other, style);
    ranking_release(&ranking);
    draft_close(draft, out);
}

/* A burst is what a flight recorder is for, so it gives up detail rather than stop. */
static bool draft_shrink(struct draft *draft)
{
    if (!draft->new_segment)
        draft->new_segment = true;
    else if (draft->profile_size &&
             (draft->profile_size > draft->size * 3 / 4 || draft->limit <= 1))
        draft->without_profile = true;
    else if (draft->limit > 1)
        draft->limit /= 2;
    else
        return false;
    return true;
}

static bool segment_is_full(const struct recorder *recorder)
{
    const struct recording_segment *segment = newest(recorder);
    uint64_t keep_ns = recorder->options.keep_ns;

    return segment->ns && (segment->bytes >= third(recorder) / SEGMENTS_KEPT ||
                           (keep_ns && segment->ns >= keep_ns / SEGMENTS_KEPT) ||
                           profile_dictionary_bytes(recorder->dictionary) > MAX_NAME_BYTES);
}

/* Makes room for what is about to be added. The newest segment always stays. */
static int drop_segments(struct recorder *recorder, uint64_t new_bytes, uint64_t new_ns,
                         struct failure *failure)
{
    uint64_t size = output_file_size(recorder->file), keep_ns = recorder->options.keep_ns;
    uint64_t bytes = 0, ns = new_ns;
    size_t count = 0;

    for (size_t i = 0; i < recorder->segment_count; i++)
        ns += recorder->segments[i].ns;
    for (; count + 1 < recorder->segment_count; count++) {
        const struct recording_segment *oldest = &recorder->segments[count];
        bool copying = count || size + new_bytes > 2 * third(recorder);

        if (!(keep_ns && ns - oldest->ns >= keep_ns) &&
            !(copying && size - bytes > third(recorder)))
            break;
        bytes += oldest->bytes;
        ns -= oldest->ns;
        recorder->totals.dropped_ns += oldest->ns;
    }
    recorder->segment_count -= count;
    memmove(recorder->segments, recorder->segments + count,
            recorder->segment_count * sizeof(struct recording_segment));
    return count ? output_file_trim(recorder->file, bytes, failure) : 0;
}

/* Leaves in `sums` the losses that fitting it caused. */
static int draft_fit(struct recorder *recorder, struct draft *draft, struct snapshot *sums,
                     const struct snapshot *snapshot, struct failure *failure)
{
    uint64_t samples = profile_total(snapshot->profile).samples;

    do {
        sums->lost.samples = snapshot->lost.samples + (draft->without_profile ? samples : 0);
        draft_write(recorder, draft, sums, snapshot->profile);
        if (draft->size + (draft->new_segment ? 0 : newest(recorder)->bytes) <= third(recorder)) {
            recorder->totals.samples += draft->without_profile ? 0 : samples;
            return 0;
        }
    } while (draft_shrink(draft));
    return fail(failure, EFBIG, "--max-size is too small for these events; raise it above %zuk",
                (draft->size + END_LINE_BYTES) * 3 / 1024 + 1);
}

int recorder_add(struct recorder *recorder, const struct snapshot *snapshot,
                 struct failure *failure)
{
    rollup_add(recorder->rollup, snapshot);
    struct snapshot sums = *rollup_result(recorder->rollup);
    struct draft draft = {.new_segment = segment_is_full(recorder), .limit = sums.row_count};
    int error = draft_fit(recorder, &draft, &sums, snapshot, failure);

    if (!error && !recorder->warned && (draft.without_profile || draft.limit < sums.row_count)) {
        warnings_add(
            recorder->options.warnings,
            memory_printf(
                "an interval needs more than a third of --max-size, so %s; raise --max-size",
                draft.without_profile ? "its samples are left out"
                                      : "its smallest rows are summed as \"other\""));
        recorder->warned = true;
    }
    if (!error)
        error = drop_segments(recorder, draft.size, sums.interval_ns, failure)
                    ?: draft_commit(recorder, &draft, sums.interval_ns, failure)
                    ?: output_file_publish(recorder->file, failure);
    recorder->totals.intervals++;
    losses_add(&recorder->totals.lost, &sums.lost);
    cost_add(&recorder->cost, &sums.cost);
    free(draft.text);
    rollup_clear(recorder->rollup);
    return error;
}

bool recorder_would_replace(const struct recorder *recorder)
{
    return output_file_would_replace(recorder->file);
}

int recorder_finish(struct recorder *recorder, struct recorder_totals *totals,
                    struct failure *failure)
{
    struct draft draft = {0};
    FILE *out = draft_open(recorder, &draft);

    end_line_write(out, &recorder->totals.lost, &recorder->cost);
    draft_close(&draft, out);
    int error = draft_commit(recorder, &draft, 0, failure);

    free(draft.text);
    *totals = recorder->totals;
    totals->bytes = output_file_size(recorder->file);
    return error;
}
