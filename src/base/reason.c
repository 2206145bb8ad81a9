#include "base/reason.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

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

    text_print_arguments(prefix, format);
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
