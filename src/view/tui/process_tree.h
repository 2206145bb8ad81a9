/* Processes under their parents, each with the sums of all that are below it. */
#pragma once

#include "metric/ranking.h"
#include "model/source.h"

struct process_tree;

struct process_tree *process_tree_new(struct source *source);
void process_tree_free(struct process_tree *tree);
/* From sums by process. The result has rows for the ancestors that didn't run too, and lasts until
 * the next call or until `sums` changes. */
const struct snapshot *process_tree_sum(struct process_tree *tree, const struct snapshot *sums);
/* Reorders a whole ranking of that result: children follow their parent, in the order they had. */
void process_tree_arrange(struct process_tree *tree, struct ranking *ranking);
/* The lines that lead to the row, as "│ ├ ", for the caller to free. NULL if it isn't the tree's.
 */
char *process_tree_branches(const struct process_tree *tree, const struct row *row);
