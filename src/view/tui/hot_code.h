/* A task's hot functions and mispredicted branches, as two panes. */
#pragma once

#include "analysis/profile_summary.h"
#include "view/tui/pane.h"
#include "view/tui/task_ref.h"

/* All zeros is empty. */
struct hot_code {
    struct profile *profile;
    struct function_summary functions;
    struct branch_summary branches;
    struct cursor function_cursor, branch_cursor;
};

void hot_code_release(struct hot_code *code);
/* Adds the task's samples in `part`, which may be NULL. With `afresh`, the earlier samples are
 * dropped. The cursors keep to their function and branch. */
void hot_code_add(struct hot_code *code, const struct profile *part, const struct task_ref *task,
                  bool afresh);
void hot_code_draw_functions(struct hot_code *code, const struct task_ref *task,
                             struct pane_place place);
void hot_code_draw_branches(struct hot_code *code, struct pane_place place);
