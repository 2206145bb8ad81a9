/* What to type in place of perf's commands and options that bpfpmu doesn't share. */
#pragma once

#include <argp.h>

/* Hidden options that end `command`, such as "bpfpmu stat", with the advice. NULL if it has none.
 */
const struct argp *perf_habits_argp(const char *command);
/* Advice for a command of perf's, or NULL. */
const char *perf_habits_command(const char *name);
