/* Each function pushes a screen on the stack. */
#pragma once

#include "view/tui/screen_stack.h"
#include "view/tui/task_list.h"

struct hot_code;
struct profile;
struct profile_function;

/* The list of tasks. Fails on a bad --sort or --comm, and draws nothing. */
int top_screen_open(struct screen_stack *stack, const struct tui_options *options,
                    struct failure *failure);
/* One row of a list that is summed by `keys`. */
void task_screen_open(struct screen_stack *stack, const struct row *row, unsigned keys);
void tree_screen_open(struct screen_stack *stack, const struct row *row, unsigned keys);
/* A function of `*profile`, which is read again on request. The cursor starts at `address`, or with
 * 0 at the hottest instruction. `pid` is a live process that maps the code, or 0. */
void code_screen_open(struct screen_stack *stack, struct profile *const *profile,
                      const struct profile_function *function, uint64_t address, int pid);
/* `code` must outlive the screen, and `function` need not. */
void callers_screen_open(struct screen_stack *stack, const struct hot_code *code,
                         const struct profile_function *function);
/* The sleeps in `code`, of the task called `name`. Both must outlive the screen. */
void sleeps_screen_open(struct screen_stack *stack, const struct hot_code *code, const char *name);
void sort_screen_open(struct screen_stack *stack, struct task_list *list);
void help_screen_open(struct screen_stack *stack);
