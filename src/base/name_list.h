/* A list of names, and the nearest to a mistyped one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct names {
    char **items;
    size_t count, capacity;
};

void names_release(struct names *names);
void names_add(struct names *names, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Unless it is empty, or there already in any letter case. */
void names_add_once(struct names *names, const char *name);
/* The entries of the folder whose path is formatted, sorted. Empty if it can't be read. */
struct names names_in_folder(const char *path_format, ...) __attribute__((format(printf, 1, 2)));
/* The item that equals `name` but for letter case, or NULL. */
const char *names_find(const struct names *names, const char *name);
/* Copies that item to `spelling`, and releases the list. */
bool names_take(struct names names, const char *name, char *spelling, size_t size);
/* "; did you mean a, b or c?", or "; " and `otherwise` if none is near. The caller frees it. */
char *names_suggest(const struct names *names, const char *typed, const char *otherwise);
