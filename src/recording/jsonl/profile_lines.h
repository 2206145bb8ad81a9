/* A profile as lines of a recording. Each name, location and stack is written once in a segment,
 * so a writer or reader serves one segment: make a new one at every header. The lines are
 * described in docs/profiling.md. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/failure.h"
#include "model/profile.h"

#define PROFILE_LINE_MAX (256 * 1024) /* no line written is longer, or nests more than 4 deep */

struct profile_writer;
struct profile_reader;

struct profile_writer *profile_writer_new(void);
void profile_writer_free(struct profile_writer *writer);
/* One interval's lines, which go before its "total". The caller checks `out` for errors. */
void profile_writer_write(struct profile_writer *writer, const struct profile *profile, FILE *out);
/* Roughly the memory that it holds, which grows until the segment ends. */
size_t profile_writer_bytes(const struct profile_writer *writer);

/* A line that says how the profile was taken, and what was lost. */
json_t *profile_setup_to_json(const struct profile *profile, const char *type);

struct profile_reader *profile_reader_new(void);
void profile_reader_free(struct profile_reader *reader);
/* Takes every line of the segment whose type the caller doesn't know, those of skipped intervals
 * too, and ignores the types that it doesn't know either. An interval may be read again. A
 * failure gives only the cause: the caller adds the file and line. */
int profile_reader_read(struct profile_reader *reader, const char *type, const json_t *line,
                        struct failure *failure);
/* At a "total": the profile read since the last call, for the caller to free, or NULL. */
struct profile *profile_reader_take(struct profile_reader *reader);
