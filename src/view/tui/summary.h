/* The lines at the top of a screen, which describe a task list's total. Each function draws from
 * line `y`, and returns the next free line. */
#pragma once

#include "view/tui/task_list.h"

/* `title` on the left; the time and the state of the timeline on the right. */
int summary_title(int y, const struct timeline *timeline, const char *title);
/* CPU use against `cpus` CPUs, wait, IPC and its history. */
int summary_usage(int y, const struct task_list *list, unsigned cpus);
/* A bar for each kind of core that the tasks ran on, and what each part is made of. */
int summary_topdown(int y, const struct task_list *list);
/* A bar and its figures for every kind, on as many lines whatever was or wasn't counted. */
int summary_steady_topdown(int y, const struct task_list *list);
/* Why IPC or topdown isn't measured, if one of them isn't. */
int summary_missing(int y, const struct task_list *list);
