/* Why something failed, as one line with the cause and the remedy. The function that knows the
 * cause fills it in and returns a negative errno; the command prints it, once. */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "base/reason.h"

struct failure {
    char message[768];
    enum reason_code code;
    size_t cause_length; /* as in struct reason */
    bool usage;          /* the command line is at fault: exit status 2 */
};

void failure_format(struct failure *failure, bool usage, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Both evaluate to a negative errno. `error` is positive, and is evaluated first. */
#define fail(failure, error, ...)                    \
    __extension__({                                  \
        int error_ = (error);                        \
        failure_format(failure, false, __VA_ARGS__); \
        error_ > 0 ? -error_ : -1;                   \
    })
#define fail_usage(failure, ...) (failure_format(failure, true, __VA_ARGS__), -EINVAL)
/* For a failure that doctor may show with its cause and its remedy apart. */
#define fail_with(failure, error, code, remedy, ...) \
    failure_add_remedy(failure, fail(failure, error, __VA_ARGS__), code, remedy)

int failure_add_remedy(struct failure *failure, int result, enum reason_code code,
                       const char *remedy);
/* It borrows the failure's message. */
struct reason failure_reason(const struct failure *failure);

/* Prints to stderr, with control characters escaped. Returns the exit status: 2 or 1. */
int failure_report(const struct failure *failure);
/* The same form, for what doesn't stop the program. */
void failure_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
