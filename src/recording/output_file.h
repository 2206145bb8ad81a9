/* The file that a recorder writes: private, never reached through a symbolic link, and ending on a
 * whole interval even after a failed write. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/failure.h"
#include "base/warnings.h"

struct output_file;

/* Keeps an existing file as PATH.old. A `path` of "-" is standard output. Only a regular file can
 * be `trimmed`. */
int output_file_create(struct output_file **file, const char *path, bool trimmed,
                       struct warnings *warnings, struct failure *failure);
void output_file_close(struct output_file *file);
uint64_t output_file_size(const struct output_file *file);
/* Appends all the bytes, or none. */
int output_file_append(struct output_file *file, const char *bytes, size_t count,
                       struct failure *failure);
/* Drops the first `count` bytes by renaming a copy of the rest over the file, so a reader always
 * sees a whole file: the old or the new. */
int output_file_trim(struct output_file *file, uint64_t count, struct failure *failure);
