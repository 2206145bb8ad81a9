#include "base/expression/definitions.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define MAX_NAME_LENGTH 100
#define MAX_TEXT_LENGTH 65536

/* Cuts at the next comma that is neither in brackets nor escaped. */
static char *next_item(char **list)
{
    char *start = *list, *at = start;

    for (int depth = 0; *at && (*at != ',' || depth > 0); at++) {
        depth += (*at == '(') - (*at == ')');
        at += *at == '\\' && at[1];
    }
    *list = *at ? at + 1 : NULL;
    *at = '\0';
    return text_trim(start);
}

static bool is_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_.-", *at))
            return false;
    return *name && strlen(name) <= MAX_NAME_LENGTH;
}

static int add_item(struct definitions *list, char *text, struct failure *failure)
{
    const char *name = text_trim(strsep(&text, "="));
    struct expression *expression = NULL;
    struct failure cause;

    if (!is_name(name))
        return fail_usage(failure,
                          "-M takes a name of up to %d letters, digits and _.- or NAME=EXPRESSION, "
                          "as in 'cpi=cycles/instructions'; not '%.100s'",
                          MAX_NAME_LENGTH, name);
    if (list->count == DEFINITIONS_MAX)
        return fail_usage(failure, "-M takes at most %d metrics", DEFINITIONS_MAX);
    if (text && expression_parse(&expression, text_trim(text), &cause))
        return fail_usage(failure, "bad expression for %s: %s", name, cause.message);
    list->items[list->count++] = (struct definition){memory_strdup(name), expression};
    return 0;
}

int definitions_parse(struct definitions *list, const char *text, struct failure *failure)
{
    if (strnlen(text, MAX_TEXT_LENGTH + 1) > MAX_TEXT_LENGTH)
        return fail_usage(failure, "-M takes at most %d characters", MAX_TEXT_LENGTH);
    char *copy = memory_strdup(text), *rest = copy;
    size_t before = list->count;
    int error = 0;

    while (!error && rest) {
        char *item = next_item(&rest);

        error = *item ? add_item(list, item, failure) : 0;
    }
    free(copy);
    return error || list->count > before ? error
                                         : fail_usage(failure, "-M was given an empty list");
}

void definitions_release(struct definitions *list)
{
    while (list->count) {
        free(list->items[--list->count].name);
        expression_free(list->items[list->count].expression);
    }
}

int definition_fail(const struct definition *definition, const struct expression *leaf,
                    const char *cause, struct failure *failure)
{
    return fail_usage(failure, "bad expression for %s at position %zu: %s", definition->name,
                      leaf->position, cause);
}
