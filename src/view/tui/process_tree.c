#include "view/tui/process_tree.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>

#include "base/memory.h"
#include "view/tui/pen.h"

#define MAX_DRAWN_DEPTH 12
#define MAX_REMEMBERED 100000

struct member {
    uint64_t address; /* of its row */
    struct row *row;
    struct member *parent, *first_child, *next_sibling;
    size_t unsummed_children;
};

/* A recording tells of a process only where it ran, and an ancestor may have ended. */
struct process {
    uint64_t pid;
    struct identity who;   /* as last seen; owns its strings */
    struct member *member; /* the row of its latest program in the current sums, or NULL */
};

struct process_tree {
    struct source *source;
    htab_t members, processes;
    struct snapshot *own; /* holds the rows */
    struct snapshot result;
};

struct process_tree *process_tree_new(struct source *source)
{
    struct process_tree *tree = memory_new(1, sizeof(*tree));

    *tree = (struct process_tree){source, memory_id_table(), memory_id_table(), NULL, {0}};
    return tree;
}

static int release_process(void **slot, void *context)
{
    (void)context;
    identity_release(&((struct process *)*slot)->who);
    return 1;
}

static int leave_sums(void **slot, void *context)
{
    (void)context;
    ((struct process *)*slot)->member = NULL;
    return 1;
}

static void forget_processes(struct process_tree *tree)
{
    htab_traverse_noresize(tree->processes, release_process, NULL);
    htab_empty(tree->processes);
}

void process_tree_free(struct process_tree *tree)
{
    if (!tree)
        return;
    forget_processes(tree);
    htab_delete(tree->processes);
    htab_delete(tree->members);
    snapshot_free(tree->own);
    free(tree);
}

static struct member *member_of(const struct process_tree *tree, const struct row *row)
{
    return htab_find(tree->members, &(uint64_t){(uintptr_t)row});
}

static struct member *add_member(struct process_tree *tree, const struct identity *who)
{
    struct row *row = row_new(tree->own->layout, ROW_TASK);
    struct member *member = memory_id_entry(tree->members, (uintptr_t)row, sizeof(*member));
    struct process *process = memory_id_entry(tree->processes, who->pid, sizeof(*process));

    row->who = *who;
    identity_keep_strings(&row->who, tree->own->strings);
    snapshot_add_row(tree->own, member->row = row);
    if (process->member &&
        (process->who.process_id == who->process_id ? process->who.image > who->image
                                                    : who->ended && !process->who.ended))
        return member;
    identity_release(&process->who);
    process->who = identity_copy(&row->who);
    process->member = member;
    return member;
}

/* Adds a row for a parent that has none. NULL if nothing is known of it. */
static struct member *find_parent(struct process_tree *tree, int pid)
{
    const struct process *process = htab_find(tree->processes, &(uint64_t){pid});
    struct source *source = tree->source;
    struct identity who = {.process_id = pid};

    if (pid <= 0 || (process && process->member))
        return pid > 0 ? process->member : NULL;
    if (process && !process->who.ended) {
        who = process->who;
        who.state = 0;
    }
    if (source->ops->find_process && source->ops->find_process(source, pid, tree->own, &who))
        return add_member(tree, &who);
    if (!process)
        return NULL;
    who = process->who;
    who.state = who.resident_bytes = 0;
    return add_member(tree, &who);
}

/* PIDs that were used again can make a loop. */
static bool is_below(const struct member *member, const struct member *ancestor)
{
    while (member && member != ancestor)
        member = member->parent;
    return member;
}

/* From the leaves up, so that each row is added once. */
static void add_up(struct process_tree *tree)
{
    for (size_t i = 0; i < tree->own->row_count; i++) {
        struct member *member = member_of(tree, tree->own->rows[i]), *parent;

        for (; !member->unsummed_children && (parent = member->parent); member = parent) {
            row_add(parent->row, member->row, tree->own->layout);
            parent->row->tasks += member->row->tasks;
            parent->row->who.resident_bytes += member->row->who.resident_bytes;
            parent->unsummed_children--;
            member->unsummed_children = SIZE_MAX;
        }
    }
}

const struct snapshot *process_tree_sum(struct process_tree *tree, const struct snapshot *sums)
{
    if (htab_elements(tree->processes) > MAX_REMEMBERED + sums->row_count)
        forget_processes(tree);
    htab_traverse_noresize(tree->processes, leave_sums, NULL);
    htab_empty(tree->members);
    snapshot_free(tree->own);
    tree->own = snapshot_new(sums->layout);
    for (size_t i = 0; i < sums->row_count; i++) {
        struct row *row = add_member(tree, &sums->rows[i]->who)->row;

        row_add(row, sums->rows[i], sums->layout);
        row->tasks = sums->rows[i]->tasks;
    }
    for (size_t i = 0; i < tree->own->row_count; i++) {
        struct member *member = member_of(tree, tree->own->rows[i]);
        struct member *parent = find_parent(tree, member->row->who.ppid);

        if (parent && !is_below(parent, member)) {
            member->parent = parent;
            parent->unsummed_children++;
        }
    }
    add_up(tree);
    tree->result = *sums;
    tree->result.rows = tree->own->rows;
    tree->result.row_count = tree->own->row_count;
    return &tree->result;
}

void process_tree_arrange(struct process_tree *tree, struct ranking *ranking)
{
    struct member *first_root = NULL;
    size_t count = 0;

    for (size_t i = 0; i < ranking->count; i++)
        member_of(tree, ranking->rows[i])->first_child = NULL;
    for (size_t i = ranking->count; i--;) {
        struct member *member = member_of(tree, ranking->rows[i]);
        struct member **first = member->parent ? &member->parent->first_child : &first_root;

        member->next_sibling = *first;
        *first = member;
    }
    for (const struct member *member = first_root; member;) {
        ranking->rows[count++] = member->row;
        if (member->first_child) {
            member = member->first_child;
            continue;
        }
        while (member && !member->next_sibling)
            member = member->parent;
        member = member ? member->next_sibling : NULL;
    }
}

char *process_tree_branches(const struct process_tree *tree, const struct row *row)
{
    const struct member *member = member_of(tree, row);
    char *text = NULL;

    for (int depth = 0; member && member->parent && depth < MAX_DRAWN_DEPTH; depth++) {
        const char *line = !member->next_sibling ? (depth ? " " : pen_glyph("└", "`"))
                           : depth               ? pen_glyph("│", "|")
                                                 : pen_glyph("├", "+");
        char *longer = memory_printf("%s %s", line, text ?: "");

        free(text);
        text = longer;
        member = member->parent;
    }
    return text;
}
