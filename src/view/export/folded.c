/* Folded stacks, as flame graph tools read them: "task;outer;inner WEIGHT". */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "view/export/call_tree.h"
#include "view/export/writers.h"

static char *spell(const struct call_node *node)
{
    char *name = text_for_terminal(*node->name ? node->name : PROFILE_UNKNOWN);

    for (char *separator = name; (separator = strchr(separator, ';'));)
        *separator = ':';
    return name;
}

/* Flame graph tools colour frames by these. */
static const char *suffix_of(enum frame_kind kind)
{
    if (kind == FRAME_KERNEL)
        return "_[k]";
    return kind == FRAME_INLINED ? "_[i]" : "";
}

int folded_write(const struct export_job *job, struct failure *failure)
{
    struct call_tree *tree = call_tree_new(job->profile, job->options->keys);
    struct {
        char *name;
        const char *suffix;
    } path[PROFILE_MAX_SHOWN_DEPTH + 1] = {0};

    (void)failure;
    for (const struct call_node *node = &tree->root; (node = call_tree_next(node, true));) {
        free(path[node->depth].name);
        path[node->depth].name = spell(node);
        path[node->depth].suffix = suffix_of(node->kind);
        if (!node->self.samples)
            continue;
        for (size_t i = 0; i <= node->depth; i++)
            fprintf(job->out, "%s%s%s", i ? ";" : "", path[i].name, path[i].suffix);
        fprintf(job->out, " %" PRIu64 "\n", node->self.period);
    }
    for (size_t i = 0; i <= PROFILE_MAX_SHOWN_DEPTH; i++)
        free(path[i].name);
    call_tree_free(tree);
    return 0;
}
