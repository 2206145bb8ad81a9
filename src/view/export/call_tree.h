/* A profile's stacks merged by name, under their tasks: what a flame graph draws. */
#pragma once

#include "model/profile.h"

enum frame_kind {
    FRAME_TASK,
    FRAME_USER,
    FRAME_INLINED,
    FRAME_KERNEL,
    FRAME_GENERATED, /* made at run time */
    FRAME_UNNAMED,   /* named after its file, in brackets */
};

struct call_node {
    char *name; /* untrusted */
    enum frame_kind kind;
    const struct call_node *parent; /* NULL for a task */
    uint32_t depth;                 /* 0 for a task */
    struct profile_weight self, total;
    struct call_node *first_child, *next_sibling; /* in the order of their names */
};

struct call_tree {
    struct call_node root; /* its children are the tasks */
    struct htab *nodes;
};

/* Tasks are named as rows summed by `keys` are. */
struct call_tree *call_tree_new(const struct profile *profile, unsigned keys);
void call_tree_free(struct call_tree *tree);
/* The node after `node`, depth first, or NULL. With `descend` false, its children are skipped. */
const struct call_node *call_tree_next(const struct call_node *node, bool descend);

/* What to call the function in a list of frames, for the caller to free. */
char *frame_name(const struct profile_function *function);
