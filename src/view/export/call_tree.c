#include "view/export/call_tree.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct node_list {
    struct call_node **items;
    size_t count;
};

char *frame_name(const struct profile_function *function)
{
    const char *file = profile_binary_name(function->binary);

    if (!profile_is_unnamed(function))
        return memory_strdup(function->name);
    if (strcmp(function->name, PROFILE_UNKNOWN) != 0)
        return memory_printf("[%.*s 0x%s", (int)strcspn(file + (*file == '['), "]"),
                             file + (*file == '['), function->name + strlen(PROFILE_UNKNOWN_AT));
    return memory_printf(*file == '[' ? "%s" : "[%s]", file);
}

static enum frame_kind kind_of(const struct profile_function *function)
{
    if (function->binary->type == BINARY_KERNEL)
        return FRAME_KERNEL;
    if (function->identity.inlined)
        return FRAME_INLINED;
    if (profile_is_unnamed(function))
        return FRAME_UNNAMED;
    return function->binary->type == BINARY_ANONYMOUS ? FRAME_GENERATED : FRAME_USER;
}

static hashval_t hash_node(const void *entry)
{
    const struct call_node *node = entry;

    return iterative_hash(node->name, strlen(node->name), htab_hash_pointer(node->parent));
}

static int same_node(const void *left, const void *right)
{
    const struct call_node *a = left, *b = right;

    return a->parent == b->parent && a->kind == b->kind && !strcmp(a->name, b->name);
}

static void free_node(void *entry)
{
    struct call_node *node = entry;

    free(node->name);
    free(node);
}

static struct call_node *find_node(struct call_tree *tree, const struct call_node *parent,
                                   char *name, enum frame_kind kind)
{
    struct call_node wanted = {
        .name = name, .kind = kind, .parent = parent, .depth = parent ? parent->depth + 1 : 0};
    void **slot = htab_find_slot(tree->nodes, &wanted, INSERT);

    if (!*slot) {
        wanted.name = memory_strdup(name);
        *slot = memcpy(memory_new(1, sizeof(wanted)), &wanted, sizeof(wanted));
    }
    return *slot;
}

static void add_sample(struct call_tree *tree, const struct profile_sample *sample, unsigned keys,
                       char **names)
{
    const struct profile_function *frames[PROFILE_MAX_SHOWN_DEPTH];
    char *task = row_name(&(struct row){.type = ROW_TASK, .who = sample->thread->who}, keys);
    struct call_node *node = find_node(tree, NULL, task, FRAME_TASK);
    size_t depth = 0;

    free(task);
    for (const struct profile_stack *frame = sample->stack;
         frame && depth < PROFILE_MAX_SHOWN_DEPTH; frame = frame->caller)
        frames[depth++] = frame->location->function;
    profile_weight_add(&tree->root.total, &sample->weight);
    profile_weight_add(&node->total, &sample->weight);
    while (depth--) {
        node = find_node(tree, node, names[frames[depth]->index], kind_of(frames[depth]));
        profile_weight_add(&node->total, &sample->weight);
    }
    profile_weight_add(&node->self, &sample->weight);
}

static int list_node(void **slot, void *context)
{
    struct node_list *list = context;

    list->items[list->count++] = *slot;
    return 1;
}

static int by_name(const void *left, const void *right)
{
    const struct call_node *const *a = left, *const *b = right;
    int order = strcmp((*a)->name, (*b)->name);

    return order ? order : (int)(*a)->kind - (int)(*b)->kind;
}

static void link_children(struct call_tree *tree)
{
    struct node_list list = {memory_new(htab_elements(tree->nodes), sizeof(*list.items)), 0};

    htab_traverse_noresize(tree->nodes, list_node, &list);
    qsort(list.items, list.count, sizeof(*list.items), by_name);
    while (list.count--) {
        struct call_node *node = list.items[list.count];
        struct call_node *parent = node->parent ? (struct call_node *)node->parent : &tree->root;

        node->next_sibling = parent->first_child;
        parent->first_child = node;
    }
    free(list.items);
}

struct call_tree *call_tree_new(const struct profile *profile, unsigned keys)
{
    struct call_tree *tree = memory_new(1, sizeof(*tree));
    char **names = memory_new(profile->functions.count, sizeof(*names));

    tree->nodes = htab_create_alloc(1024, hash_node, same_node, free_node, memory_new, free);
    for (size_t i = 0; i < profile->functions.count; i++)
        names[i] = frame_name(profile->functions.items[i]);
    for (size_t i = 0; i < profile->samples.count; i++)
        add_sample(tree, profile->samples.items[i], keys, names);
    for (size_t i = 0; i < profile->functions.count; i++)
        free(names[i]);
    free(names);
    link_children(tree);
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    if (!tree)
        return;
    htab_delete(tree->nodes);
    free(tree);
}

const struct call_node *call_tree_next(const struct call_node *node, bool descend)
{
    if (descend && node->first_child)
        return node->first_child;
    while (node && !node->next_sibling)
        node = node->parent;
    return node ? node->next_sibling : NULL;
}
