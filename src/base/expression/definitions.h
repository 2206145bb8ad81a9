/* The syntax of -M: names and NAME=EXPRESSION, between commas. */
#pragma once

#include "base/expression/expression.h"

#define DEFINITIONS_MAX 100

struct definition {
    char *name;
    struct expression *expression; /* NULL for a bare name */
};

struct definitions {
    struct definition items[DEFINITIONS_MAX];
    size_t count;
};

/* Adds to the list, which is there to release in any case. */
int definitions_parse(struct definitions *list, const char *text, struct failure *failure);
void definitions_release(struct definitions *list);
/* Fails as bad usage, over a leaf of the definition's expression. */
int definition_fail(const struct definition *definition, const struct expression *leaf,
                    const char *cause, struct failure *failure);
