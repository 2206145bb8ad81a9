/* A profile as lines of a recording, which docs/profiling.md describes.
 *
 * A segment is a header line and the intervals up to the next header. Its dictionary is a profile
 * without samples: the threads, binaries, functions, locations and stacks written so far, which
 * later lines refer to by number. Start a new dictionary, or a new reader, at every header. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/failure.h"
#include "model/profile.h"
#include "recording/jsonl/late_names.h"

#define PROFILE_LINE_MAX (256 * 1024) /* no line written is longer, or nests more than 4 deep */

struct profile_reader;

/* Writes an interval's lines, which go before its "total". The caller checks `out` for errors. */
void profile_lines_write(struct profile *dictionary, const struct profile *profile, FILE *out);
/* Roughly the memory that a dictionary holds. */
size_t profile_dictionary_bytes(const struct profile *dictionary);

/* A line that says how the profile was taken, and what was lost. */
json_t *profile_setup_to_json(const struct profile *profile, const char *type);

struct profile_reader *profile_reader_new(void);
void profile_reader_free(struct profile_reader *reader);
/* For the samples that follow. */
void profile_reader_use_late_names(struct profile_reader *reader, struct late_names_reach reach);
/* Whether later intervals may refer to a line of this type. */
bool profile_line_defines(const char *type);
/* Pass the segment's defining lines first, even those of skipped intervals. Unknown types are
 * ignored, and an interval may be read again. A failure gives only the cause: the caller adds the
 * file and line. */
int profile_reader_read(struct profile_reader *reader, const char *type, const struct node *line,
                        struct failure *failure);
/* At a "total": the profile read since the last call, for the caller to free, or NULL. */
struct profile *profile_reader_take(struct profile_reader *reader);
