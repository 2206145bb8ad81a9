/* Every file that bpfpmu writes is opened here. What was at the path stays until there is something
 * to put in its place, and no other user can lead the output elsewhere. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/failure.h"
#include "base/warnings.h"

enum output_kind {
    OUTPUT_RESULTS, /* written over the old file, as a shell's > would */
    /* These are private, end on a whole append, and keep the old file as PATH.old. */
    OUTPUT_RECORDING,
    OUTPUT_FLIGHT_RECORDING, /* can be trimmed too, so it must be a regular file */
};

struct output_file;

/* A `path` of "-" is standard output. Only a recording needs `warnings`. */
int output_file_create(struct output_file **file, const char *path, enum output_kind kind,
                       struct warnings *warnings, struct failure *failure);
/* Removes a recording that was never published. */
void output_file_close(struct output_file *file);
int output_file_descriptor(const struct output_file *file);
uint64_t output_file_size(const struct output_file *file);
int output_file_append(struct output_file *file, const char *bytes, size_t count,
                       struct failure *failure);
/* Whether an older recording has yet to give way to this one. */
bool output_file_would_replace(const struct output_file *file);
/* Call when a recording has something in it: it then takes the old one's place. */
int output_file_publish(struct output_file *file, struct failure *failure);
/* Drops the first `count` bytes by renaming a copy of the rest over the file, so a reader always
 * sees a whole file: the old or the new. */
int output_file_trim(struct output_file *file, uint64_t count, struct failure *failure);
