/* A scratch folder in which a test builds its own programs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "symbol/binary.h"

/* cmocka has its own. */
#undef fail
#include <cmocka.h>

/* A group's setup and teardown. The folder is the working directory in between. */
int workshop_enter(void **state);
int workshop_leave(void **state);

/* These fail the test if they don't work. */
void workshop_write(const char *path, const char *text);
void workshop_run(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct binary *workshop_open(const char *path);
const struct symbol *workshop_symbol(struct binary *binary, const char *name);

/* The function after `previous` (the first, after NULL), or NULL after the last. */
const struct symbol *workshop_next_symbol(struct binary *binary, const struct symbol *previous);
