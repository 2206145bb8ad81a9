/* Why something can't be had. Code acts on the reason's code, and people read its text. */
#pragma once

#include <stddef.h>

enum reason_code {
    REASON_OTHER,
    REASON_NOT_ASKED,     /* the command line left it out, so its absence needs no mention */
    REASON_COUNTERS_BUSY, /* freeing counters would help */
};

/* `text` is "CAUSE" or "CAUSE; REMEDY", or NULL where nothing is missing. */
struct reason {
    enum reason_code code;
    const char *text;
    size_t cause_length;
};

/* Both give a pointer to a static reason, from string literals. */
#define REASON(code, cause, remedy) REASON_OF_TEXT(code, cause "; " remedy, cause)
#define CAUSE(code, cause) REASON_OF_TEXT(code, cause, cause)
#define REASON_OF_TEXT(code, text, cause)                                     \
    __extension__({                                                           \
        static const struct reason reason_ = {code, text, sizeof(cause) - 1}; \
        &reason_;                                                             \
    })

/* A reason with no code and no remedy, which borrows `text`. */
struct reason reason_of(const char *text);
/* A copy that owns its text, for reason_release. NULL gives an empty reason. */
struct reason reason_copy(const struct reason *reason);
/* The same, with words put before the cause. */
struct reason reason_prefixed(const struct reason *reason, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void reason_release(struct reason *reason);
/* NULL if there is none. */
const char *reason_remedy(const struct reason *reason);
