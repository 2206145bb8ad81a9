/* Arithmetic over named counts, in the syntax of the vendors' metrics. Names mean nothing here: the
 * caller replaces them, or gives their values. */
#pragma once

#include "base/failure.h"

#define EXPRESSION_MAX_DEPTH 200
#define EXPRESSION_MAX_SIZE 10000 /* numbers, names and operators */

enum expression_kind {
    EXPRESSION_NUMBER,
    /* The leaves that have a name. */
    EXPRESSION_NAME,         /* with its escapes undone, and '/' for '@' */
    EXPRESSION_CONSTANT,     /* #name */
    EXPRESSION_HAS_EVENT,    /* has_event(name) */
    EXPRESSION_SOURCE_COUNT, /* source_count(name) */
    EXPRESSION_IS_CPU,       /* strcmp_cpuid_str(name) */
    /* The operators. */
    EXPRESSION_MIN,
    EXPRESSION_MAX,
    EXPRESSION_RATIO, /* d_ratio(a, b), which is 0 where b is */
    EXPRESSION_OR,
    EXPRESSION_XOR,
    EXPRESSION_AND,
    EXPRESSION_LESS,
    EXPRESSION_GREATER,
    EXPRESSION_ADD,
    EXPRESSION_SUBTRACT,
    EXPRESSION_MULTIPLY,
    EXPRESSION_DIVIDE,
    EXPRESSION_REMAINDER,
    EXPRESSION_IF, /* its operands are the condition, the value if true and the value if false */
    EXPRESSION_KINDS,
};

struct expression {
    enum expression_kind kind;
    double number;
    char *name;
    size_t position;                /* of a name in the parsed text, from 1 */
    struct expression *operands[3]; /* unused ones are NULL */
    unsigned depth, size;
};

/* How a function or an infix operator is written. A higher `rank` binds tighter; 0 is a function.
 */
struct expression_spelling {
    const char *text;
    unsigned rank;
};
extern const struct expression_spelling expression_spellings[EXPRESSION_KINDS];

/* A failure is bad usage, and gives the position and the cause. */
int expression_parse(struct expression **expression, const char *text, struct failure *failure);
/* Text that parses to the same, for the caller to free. */
char *expression_print(const struct expression *expression);

struct expression *expression_number(double number);
struct expression *expression_leaf(enum expression_kind kind, const char *name);
/* Takes the operands. Returns NULL if one that it needs is NULL, or if the result is too large. */
struct expression *expression_join(enum expression_kind kind, struct expression *first,
                                   struct expression *second, struct expression *third);
struct expression *expression_copy(const struct expression *expression);
void expression_free(struct expression *expression);
bool expression_equal(const struct expression *a, const struct expression *b);

/* Gives what stands in a named leaf's place, or NULL to give up. */
typedef struct expression *(*expression_replacer)(const struct expression *leaf, void *context);
/* A copy with the named leaves replaced and what is constant worked out, so that a branch that is
 * never taken isn't visited. NULL if `replace` gave up or the result is too large. */
struct expression *expression_rewrite(const struct expression *expression,
                                      expression_replacer replace, void *context);

/* The first named leaf that passes the test, or NULL. */
const struct expression *expression_find(const struct expression *expression,
                                         bool (*test)(const char *name, const void *context),
                                         const void *context);

typedef double (*expression_lookup)(const char *name, void *context);
/* NaN if it divides by zero, or needs a name whose value is NaN. */
double expression_evaluate(const struct expression *expression, expression_lookup lookup,
                           void *context);
