/* Who calls a function, and who calls those: the stacks that pass through it, merged from the
 * function outwards. A sample counts once, for the innermost call of the function, and a function
 * that calls itself directly is one frame. */
#pragma once

#include "model/profile.h"

struct callers;

struct caller_line {
    const struct profile_function *function; /* NULL for the sum of `others` small callers */
    size_t others;
    /* A lone caller continues the line above. The first of each other path opens a level. */
    unsigned level;
    bool opens;
    /* Of the profile's period, along this path: in the function itself, and with its callees. */
    double share, total_share;
};

struct caller_tree {
    struct caller_line *lines; /* depth first, from the function itself; the caller frees them */
    size_t count, capacity;
};

struct callers_request {
    bool by_total;    /* order and prune by `total_share`, as for a function that only calls */
    bool direct_only; /* all of its own callers, and none of theirs */
    /* Where paths part, past the direct callers, leave out those with a smaller share. Paths with
     * less than CALLERS_LEAST_PART of the function's are always left out. */
    double least_share;
};

#define CALLERS_LEAST_PART 0.05

/* `profile` must outlive the result. */
struct callers *callers_new(const struct profile *profile);
void callers_free(struct callers *callers);
struct caller_tree callers_of(const struct callers *callers,
                              const struct profile_function *function,
                              const struct callers_request *request);
/* The line's name, drawn in its place in the tree, for the caller to free. Untrusted. */
char *caller_line_text(const struct caller_line *line);
/* The same for `count` lines that are left out, of which `last` ends the path. */
char *caller_line_repeat_text(const struct caller_line *last, size_t count);
