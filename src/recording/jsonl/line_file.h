/* An untrusted file of JSON Lines, read a line at a time, in bounded memory, from any place. */
#pragma once

#include <sys/types.h>

#include "recording/jsonl/node.h"

#define LINE_MAX_BYTES (1024 * 1024)

struct line_place {
    off_t offset;
    size_t number; /* of the line that ends at `offset` */
};

struct line_file;

/* "-" is standard input. A pipe or a gzipped file is first copied to a temporary file. */
int line_file_open(struct line_file **file, const char *path, struct failure *failure);
void line_file_close(struct line_file *file);
/* For messages. */
const char *line_file_name(const struct line_file *file);
/* Whether a recorder holds the lock on the file. */
bool line_file_is_growing(const struct line_file *file);

/* Where the next line starts. */
struct line_place line_file_place(const struct line_file *file);
/* Where the current line starts. */
struct line_place line_file_current(const struct line_file *file);
/* How much of the file lies before the next line, from 0 to 1. */
double line_file_share_read(const struct line_file *file);
void line_file_seek(struct line_file *file, struct line_place place);

/* Moves to the next line that isn't blank, and gives its "type". Returns 1, or 0 at the end. A last
 * line that stops in the middle counts as the end. */
int line_file_next(struct line_file *file, const char **type, struct failure *failure);
/* Parses the current line. The result is valid until the next line_file_next. */
int line_file_parse(struct line_file *file, const struct node **line, struct failure *failure);
/* Puts the file's name and the line's number before the cause in `failure`. Returns `error`. */
int line_file_blame(const struct line_file *file, int error, struct failure *failure);
