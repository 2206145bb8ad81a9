/* The text of the source files that debug information names, each read once. */
#pragma once

#define SOURCE_MAX_BYTES (32 << 20)

struct source_files;

struct source_files *source_files_new(void);
void source_files_free(struct source_files *files);
/* Line `number`, from 1, trimmed. The text is untrusted, and empty if the file can't be read. */
const char *source_files_line(struct source_files *files, const char *path, int number);
