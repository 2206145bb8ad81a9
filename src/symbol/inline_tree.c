#include "symbol/inline_tree.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/memory.h"

/* libdw may read an entry's whole subtree to find its sibling, so time grows with the depth. */
#define MAX_DEPTH 200
#define NO_SCOPE UINT32_MAX

/* A function, or a call that was inlined into `outer`. */
struct scope {
    Dwarf_Die entry;
    uint32_t outer;
};

struct inline_tree {
    struct scope *scopes;
    size_t count, capacity;
    struct range_map code;
};

struct walk {
    struct inline_tree *tree;
    size_t *budget;
    Dwarf_Off reached;
};

bool inline_tree_map_code(struct range_map *map, Dwarf_Die *entry, uint32_t value, size_t *budget)
{
    Dwarf_Addr base, start, end;
    size_t before = map->count;

    for (ptrdiff_t next = 0; *budget && (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;
         --*budget)
        /* The linker moves the code that it discards to address 0. */
        if (start && start < end)
            range_map_add(map, start, end, value);
    return map->count > before;
}

/* NO_SCOPE if it has no code. */
static uint32_t add_scope(struct walk *walk, Dwarf_Die *entry, uint32_t outer)
{
    struct inline_tree *tree = walk->tree;

    if (!inline_tree_map_code(&tree->code, entry, tree->count, walk->budget))
        return NO_SCOPE;
    tree->scopes = memory_grow(tree->scopes, tree->count, &tree->capacity, sizeof(struct scope));
    tree->scopes[tree->count] = (struct scope){*entry, outer};
    return tree->count++;
}

static void add_children(struct walk *walk, Dwarf_Die *parent, uint32_t outer, int depth)
{
    Dwarf_Die entry;

    if (depth == MAX_DEPTH || dwarf_child(parent, &entry))
        return;
    do {
        int tag = dwarf_tag(&entry);
        uint32_t scope = outer;

        /* A damaged link to a sibling may lead to entries that were read already. */
        if (dwarf_dieoffset(&entry) <= walk->reached)
            return;
        walk->reached = dwarf_dieoffset(&entry);
        if (tag == DW_TAG_subprogram)
            scope = add_scope(walk, &entry, NO_SCOPE);
        /* The calls in a discarded function keep their distance from 0, and so look like code. */
        else if (tag == DW_TAG_inlined_subroutine && outer != NO_SCOPE)
            scope = add_scope(walk, &entry, outer);
        add_children(walk, &entry, scope, depth + 1);
    } while (!dwarf_siblingof(&entry, &entry));
}

struct inline_tree *inline_tree_new(Dwarf_Die *unit, size_t *budget)
{
    struct walk walk = {memory_new(1, sizeof(*walk.tree)), budget, 0};

    add_children(&walk, unit, NO_SCOPE, 0);
    range_map_sort(&walk.tree->code);
    return walk.tree;
}

void inline_tree_free(struct inline_tree *tree)
{
    if (!tree)
        return;
    range_map_release(&tree->code);
    free(tree->scopes);
    free(tree);
}

static const char *name_of(Dwarf_Die *entry)
{
    static const unsigned kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    Dwarf_Attribute attribute;
    const char *name = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(kinds) && !name; i++)
        name = dwarf_formstring(dwarf_attr_integrate(entry, kinds[i], &attribute));
    return name;
}

/* dwarf_decl_file takes DWARF 5's file 0 for none, and has assertions that damage can fail. */
static const char *file_of(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word index;
    Dwarf_Die unit;

    if (dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL))
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

static struct inlined_call call_of(Dwarf_Die entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;

    dwarf_formudata(dwarf_attr_integrate(&entry, DW_AT_decl_line, &attribute), &line);
    return (struct inlined_call){name_of(&entry), file_of(&entry), (int)line};
}

size_t inline_tree_find(const struct inline_tree *tree, uint64_t address,
                        struct inlined_call *calls, size_t room)
{
    size_t count = 0;
    uint32_t scope;

    if (!range_map_find(&tree->code, address, &scope))
        return 0;
    for (; tree->scopes[scope].outer != NO_SCOPE && count < room;
         scope = tree->scopes[scope].outer) {
        calls[count] = call_of(tree->scopes[scope].entry);
        count += calls[count].name && *calls[count].name;
    }
    return count;
}
