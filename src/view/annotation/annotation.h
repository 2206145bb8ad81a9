/* A function's instructions with their samples and branch outcomes, as lines to draw. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/failure.h"

struct debug_search;
struct profile;

#define ANNOTATION_MAX_LANES 8
#define ANNOTATION_MAX_HOT_LINES 10

struct annotation_request {
    const char *function; /* as reports name it; NULL for the hottest */
    const char *module;   /* the recorded path of its file; NULL for any */
    const char *binary; /* where that file is now, or its debug file; NULL for the recorded path */
    int pid;            /* a live process that maps the file, which finds it in a container; or 0 */
    struct debug_search *search; /* for files that aren't in the usual places; or NULL */
    bool no_source;
    bool fold;  /* sums up the cold parts of a long function */
    bool ascii; /* arrows without box-drawing characters */
};

enum annotation_line_type {
    ANNOTATION_SOURCE,
    ANNOTATION_INSTRUCTION,
    ANNOTATION_FOLD, /* instructions that aren't shown, from its address on */
};

/* Its strings are safe for a terminal, and never NULL. */
struct annotation_line {
    enum annotation_line_type type;
    char *arrows; /* arrow_width columns of jump arrows */
    char *text;   /* "jne 11a0", or "main.c:12  sum += i;" */
    char *note; /* "taken 75.0%, mispredicted 1.2%", a call's targets, what was inlined, or empty */
    /* The rest is for instructions and folds. */
    uint64_t address;
    uint64_t samples;
    double share;     /* of the function's weight, from 0 to 1 */
    long target_line; /* the line that it jumps to, or -1 */
    long source_line; /* the line that holds its source, or -1 */
};

struct annotation {
    char *function, *module; /* safe for a terminal */
    char *counts;            /* what the other sampled events say of it, likewise; or NULL */
    uint64_t samples;
    double share; /* of the profile's weight */
    struct annotation_line *lines;
    size_t line_count;
    size_t hottest_line;
    size_t arrow_width;
    /* The hottest first. Each has the address of its hottest instruction, and no arrows. */
    struct annotation_line hot_lines[ANNOTATION_MAX_HOT_LINES];
    size_t hot_line_count;
};

/* Runs llvm-objdump, and waits for it. Refuses a file whose build ID isn't the recorded one. */
int annotation_new(struct annotation **annotation, const struct profile *profile,
                   const struct annotation_request *request, struct failure *failure);
void annotation_free(struct annotation *annotation);
/* As text under a heading. `event` is what was sampled. The caller checks `out` for errors. */
void annotation_print(const struct annotation *annotation, const char *event, bool colour,
                      FILE *out);
