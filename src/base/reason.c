#include "base/reason.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct reason reason_of(const char *text)
{
    return (struct reason){REASON_OTHER, text, text ? strlen(text) : 0};
}

struct reason reason_copy(const struct reason *reason)
{
    return reason && reason->text ? reason_prefixed(reason, "%s", "") : (struct reason){0};
}

struct reason reason_prefixed(const struct reason *reason, const char *format, ...)
{
    char prefix[256];
    va_list args;

    va_start(args, format);
    vsnprintf(prefix, sizeof(prefix), format, args);
    va_end(args);
    return (struct reason){reason->code, memory_printf("%s%s", prefix, reason->text),
                           strlen(prefix) + reason->cause_length};
}

void reason_release(struct reason *reason)
{
    free((char *)reason->text);
    *reason = (struct reason){0};
}

const char *reason_remedy(const struct reason *reason)
{
    const char *end = reason->text + reason->cause_length;

    return *end ? end + strlen("; ") : NULL;
}
