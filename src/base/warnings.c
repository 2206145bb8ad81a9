#include "base/warnings.h"

#include <stdlib.h>

#include "base/failure.h"
#include "base/memory.h"

void warnings_add(struct warnings *warnings, char *text)
{
    warnings->texts = memory_resize(warnings->texts, warnings->count + 1, sizeof(text));
    warnings->texts[warnings->count++] = text;
}

const char *warnings_take(struct warnings *warnings)
{
    return warnings->taken < warnings->count ? warnings->texts[warnings->taken++] : NULL;
}

void warnings_print(struct warnings *warnings)
{
    for (const char *text; (text = warnings_take(warnings));)
        failure_warn("%s", text);
}

void warnings_release(struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        free(warnings->texts[i]);
    free(warnings->texts);
}
