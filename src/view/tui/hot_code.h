/* A task's hot functions and mispredicted branches, as two panes. */
#pragma once

#include "analysis/profile_summary.h"
#include "view/tui/pane.h"
#include "view/tui/task_ref.h"

/* All zeros is empty. */
struct hot_code {
    struct profile *profile;
    uint64_t endings[ENDINGS]; /* in samples */
    struct function_summary functions;
    struct branch_summary branches;
    struct cursor function_cursor, branch_cursor;
    bool by_total; /* the order of the functions */
};

void hot_code_release(struct hot_code *code);
/* Adds the task's samples in `part`, which may be NULL. With `afresh`, the earlier samples are
 * dropped, as they are when stacks begin. The cursors keep to their function and branch. */
void hot_code_add(struct hot_code *code, const struct profile *part, const struct task_ref *task,
                  bool afresh);
/* Orders the functions by %TOTAL, or by %SELF again. */
void hot_code_turn_order(struct hot_code *code);
/* The entry of a function that may be another profile's, or NULL. */
const struct function_entry *hot_code_find(const struct hot_code *code,
                                           const struct profile_function *function);
void hot_code_draw_functions(struct hot_code *code, const struct task_ref *task,
                             struct pane_place place);
void hot_code_draw_branches(struct hot_code *code, struct pane_place place);
