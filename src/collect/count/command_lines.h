/* The command line of each program that a process has run. The BPF programs send it at a fork, an
 * exec and an exit, as the process may be gone before the loader could ask procfs. */
#pragma once

#include <stddef.h>

#include "bpf/count/shared.h"
#include "model/identity.h"

struct command_lines;

struct command_lines *command_lines_new(void);
void command_lines_free(struct command_lines *lines);
void command_lines_add(struct command_lines *lines, const struct command_record *record);
/* Takes a newer line of the process, unless it is known to have gone on to another program. */
void command_lines_retitle(struct command_lines *lines, const struct identity *who,
                           const char *text);
/* NULL if none is known. */
const char *command_lines_find(struct command_lines *lines, const struct identity *who);
/* Call once per interval: forgets the lines that no row will ask for. */
void command_lines_prune(struct command_lines *lines);

/* From arguments that end in NULs to one line, or NULL if they are blank. The caller frees it. */
char *command_line_text(const char *arguments, size_t size);
