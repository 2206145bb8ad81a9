/* The timeline's tasks, grouped, sorted and filtered, with a selection that keeps to its task. */
#pragma once

#include "metric/ranking.h"
#include "view/tui/cursor.h"
#include "view/tui/process_tree.h"
#include "view/tui/task_ref.h"
#include "view/tui/timeline.h"
#include "view/tui/trend.h"

struct task_list {
    const struct timeline *timeline;
    const struct task_ref *within; /* list only this task's threads; NULL for all */
    const char *comm;
    unsigned keys;
    struct metric_table *metrics;
    struct rollup *rollup;
    struct trend *trend;
    struct process_tree *tree;   /* or NULL */
    const struct snapshot *sums; /* its total covers `within` */
    struct ranking_order order;
    struct ranking ranking;
    char *filter;
    size_t limit;      /* of matching tasks shown, besides the selected task; 0 for none */
    struct row *other; /* what --comm and the limit leave out */
    const struct row **rows;
    size_t count, matches; /* all lines; the tasks that pass the filter */
    struct cursor cursor;
    struct task_ref *selected;
    struct row *absent; /* holds the selected task's place while the task has no row */
    int id_digits;
    bool wants_commands;
    bool has_had_topdown;
    const char *topdown_missing; /* why the screen shows no topdown, or NULL */
};

/* The list borrows `within` and `comm`. Fails on a bad `comm`. */
int task_list_new(struct task_list **list, const struct timeline *timeline, unsigned keys,
                  const struct task_ref *within, const char *comm, struct failure *failure);
void task_list_free(struct task_list *list);
/* Call whenever the timeline changes. */
void task_list_update(struct task_list *list);
/* A tree needs keys of KEY_PROCESS. */
void task_list_regroup(struct task_list *list, unsigned keys, bool as_tree);
/* `column` is as for --sort. */
int task_list_sort_by_name(struct task_list *list, const char *column, struct failure *failure);
void task_list_sort(struct task_list *list, struct ranking_order order);
/* Keeps the rows that have `text` in their name, IDs, user, command line, cgroup or container. */
void task_list_filter(struct task_list *list, const char *text);
bool task_list_key(struct task_list *list, int key);
/* The row under the cursor, which the cursor then follows; NULL if the list is empty. */
const struct row *task_list_choose(struct task_list *list);
