#include "base/name_list.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"

#define MAX_SUGGESTIONS 3

void names_release(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free(names->items);
    *names = (struct names){0};
}

void names_add(struct names *names, const char *format, ...)
{
    *memory_append(names->items, names->count, names->capacity) = memory_printf_arguments(format);
}

void names_add_once(struct names *names, const char *name)
{
    if (*name && !names_find(names, name))
        names_add(names, "%s", name);
}

struct names names_in_folder(const char *path_format, ...)
{
    struct names names = {0};
    struct dirent **entries = NULL;
    char path[PATH_MAX];

    text_print_arguments(path, path_format);

    int count = scandir(path, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            names_add(&names, "%s", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return names;
}

const char *names_find(const struct names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (!strcasecmp(names->items[i], name))
            return names->items[i];
    return NULL;
}

bool names_take(struct names names, const char *name, char *spelling, size_t size)
{
    const char *item = names_find(&names, name);
    bool found = item != NULL;

    if (found)
        snprintf(spelling, size, "%s", item);
    names_release(&names);
    return found;
}

static size_t edit_distance(const char *from, const char *to)
{
    size_t length = strlen(to), *row = memory_new(length + 1, sizeof(*row));

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *from; from++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t replace =
                diagonal + (tolower((unsigned char)*from) != tolower((unsigned char)to[j - 1]));

            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    size_t distance = row[length];
    free(row);
    return distance;
}

char *names_suggest(const struct names *names, const char *typed, const char *otherwise)
{
    const char *nearest[MAX_SUGGESTIONS];
    size_t count = 0, limit = MAX(2, strlen(typed) / 3), best = limit;

    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        size_t distance = edit_distance(typed, name);

        if (distance > limit && strcasestr(name, typed))
            distance = limit;
        if (distance < best) {
            best = distance;
            count = 0;
        }
        if (distance == best && count < MAX_SUGGESTIONS && names_find(names, name) == name)
            nearest[count++] = name;
    }
    if (count == 3)
        return memory_printf("; did you mean %s, %s or %s?", nearest[0], nearest[1], nearest[2]);
    if (count == 2)
        return memory_printf("; did you mean %s or %s?", nearest[0], nearest[1]);
    return count ? memory_printf("; did you mean %s?", nearest[0])
                 : memory_printf("; %s", otherwise);
}
