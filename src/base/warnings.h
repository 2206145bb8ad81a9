/* Problems that don't stop the work, queued until a command or a view shows them. */
#pragma once

#include <stddef.h>

/* All zeros is an empty queue. */
struct warnings {
    char **texts;
    size_t count, taken;
};

/* Takes `text`, which is allocated. */
void warnings_add(struct warnings *warnings, char *text);
/* The oldest warning that hasn't been taken, or NULL. Valid until warnings_release. */
const char *warnings_take(struct warnings *warnings);
/* For commands: takes every warning, and prints each to stderr. */
void warnings_print(struct warnings *warnings);
void warnings_release(struct warnings *warnings);
