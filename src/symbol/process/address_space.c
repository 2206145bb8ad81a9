#include "symbol/process/address_space.h"

#include <libiberty/hashtab.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/duration.h"
#include "base/memory.h"
#include "symbol/process/jit_names.h"
#include "symbol/process/moved_text.h"

/* A process that maps this much code without being sampled is hardly a target. If it turns out to
 * be one, procfs has its mappings. */
#define MAX_UNSAMPLED_MAPPINGS 512

/* Where a space's mappings from before its own records are to come from. */
enum origin {
    ORIGIN_PROCFS,
    ORIGIN_PARENT, /* they are copied only if it is sampled */
    ORIGIN_NONE,   /* it has them all */
};

struct address_space {
    int pid, parent;
    struct address_spaces *spaces;
    struct address_space *older; /* of the same PID */
    uint64_t since, until;
    uint64_t confirmed; /* no record from before this is missing */
    struct mappings mappings;
    const struct mapped_file *program; /* if known; only to compare */
    enum origin origin;
    bool secured, leader_left;
    bool overflowed;     /* its records are ignored until it is secured */
    bool text_in_doubt;  /* a library's code was unloaded, or else moved to other memory */
    uint32_t image;      /* as last announced */
    unsigned maps_round; /* when procfs was last asked about an unknown address */
    struct surroundings surroundings;
    struct jit_names *jit_names;
};

struct address_spaces {
    const char *procfs;
    htab_t newest; /* by PID */
    struct mapped_files *files;
    bool confined;    /* a process without a space is no target */
    uint64_t doubted; /* when records were last found to be missing, or 0 */
    unsigned round;
    uint64_t expired; /* the time given to address_spaces_expire */
};

static hashval_t pid_hash(const void *pid)
{
    return *(const int *)pid;
}

static int pid_equal(const void *a, const void *b)
{
    return *(const int *)a == *(const int *)b;
}

/* With all that are older. */
static void space_free(void *entry)
{
    for (struct address_space *space = entry, *older; space; space = older) {
        older = space->older;
        mappings_release(&space->mappings);
        jit_names_free(space->jit_names);
        surroundings_release(&space->surroundings);
        free(space);
    }
}

struct address_spaces *address_spaces_new(const char *procfs)
{
    struct address_spaces *spaces = memory_new(1, sizeof(*spaces));

    spaces->procfs = procfs;
    spaces->newest = htab_create_alloc(64, pid_hash, pid_equal, space_free, memory_new, free);
    spaces->files = mapped_files_new();
    spaces->round = 1;
    spaces->expired = duration_kernel_now();
    return spaces;
}

void address_spaces_free(struct address_spaces *spaces)
{
    if (!spaces)
        return;
    htab_delete(spaces->newest);
    mapped_files_free(spaces->files);
    free(spaces);
}

static struct address_space *space_start(struct address_spaces *spaces, int pid, uint64_t time)
{
    struct address_space **slot =
        (struct address_space **)htab_find_slot(spaces->newest, &pid, INSERT);
    struct address_space *space = memory_new(1, sizeof(*space));

    *space =
        (struct address_space){.pid = pid,
                               .spaces = spaces,
                               .older = *slot,
                               .since = time,
                               .confirmed = time,
                               .surroundings = {.root_fd = -1, .namespace_fd = -1, .own_pid = pid}};
    if (space->older && !space->older->until)
        space->older->until = time;
    *slot = space;
    return space;
}

static struct address_space *space_at(struct address_spaces *spaces, int pid, uint64_t time)
{
    struct address_space *space = htab_find(spaces->newest, &pid);

    if (!space)
        return space_start(spaces, pid, 0);
    while (space->since > time && space->older)
        space = space->older;
    return space;
}

void address_spaces_confine(struct address_spaces *spaces, int pid)
{
    spaces->confined = true;
    space_at(spaces, pid, 0);
}

static bool is_stranger(const struct address_spaces *spaces, int pid)
{
    return spaces->confined && !htab_find(spaces->newest, &pid);
}

/* For procfs. 0 if the space has ended. */
static int thread_in(const struct address_space *space)
{
    if (space->until)
        return 0;
    return space->leader_left ? procfs_live_thread(space->spaces->procfs, space->pid) : space->pid;
}

static struct mapped_file_route route_to(const struct address_space *space,
                                         const struct mapping *mapping)
{
    bool to_open = mapping->file && mapping->file->fd < 0 && !mapping->until;

    return (struct mapped_file_route){
        .procfs = space->spaces->procfs,
        .pid = to_open ? thread_in(space) : 0,
        .root_fd = space->surroundings.root_fd,
        .start = mapping->start,
        .end = mapping->end,
        .mapped_at = mapping->since,
    };
}

static void hold_file(const struct address_space *space, const struct mapping *mapping)
{
    struct mapped_file_route route = route_to(space, mapping);

    if (mapping->file)
        mapped_file_hold(mapping->file, &route);
}

static void attach_file(const struct address_space *space, struct mapping *mapping,
                        const struct mapped_file_id *id)
{
    bool vdso = strcmp(id->path, MAPPED_VDSO) == 0;

    if (vdso)
        mapping->offset = 0;
    /* A 32-bit process has another vDSO than ours. */
    if (!vdso || mapping->start > UINT32_MAX)
        mapping->file = mapped_files_get(space->spaces->files, id);
    if (space->secured)
        hold_file(space, mapping);
}

static size_t mapping_count(const struct address_space *space)
{
    return space->mappings.current.count + space->mappings.replaced.count;
}

static void overflow(struct address_space *space)
{
    mappings_release(&space->mappings);
    space->program = NULL;
    space->origin = ORIGIN_PROCFS;
    space->overflowed = true;
}

void address_spaces_map(struct address_spaces *spaces, int pid, struct mapping mapping,
                        struct mapped_file_id id)
{
    struct address_space *space =
        is_stranger(spaces, pid) ? NULL : space_at(spaces, pid, mapping.since);

    if (!space || space->overflowed)
        return;
    attach_file(space, &mapping, &id);
    bool over_file =
        moved_text_is_possible(&id) && mappings_have_file(&space->mappings, &mapping, NULL);

    /* An exec maps the program before anything else. */
    if (!space->program && !space->secured && space->origin == ORIGIN_NONE)
        space->program = mapping.file;
    /* A program is never unloaded, so this is its own code, moved as to huge pages. */
    if (over_file && space->program &&
        mappings_have_file(&space->mappings, &mapping, space->program)) {
        mappings_fill(&space->mappings, &mapping);
    } else {
        space->text_in_doubt |= over_file;
        mappings_add(&space->mappings, &mapping);
    }
    if (!space->secured && mapping_count(space) > MAX_UNSAMPLED_MAPPINGS)
        overflow(space);
}

void address_spaces_fork(struct address_spaces *spaces, int pid, int parent, uint64_t time)
{
    if (is_stranger(spaces, parent)) {
        struct address_space *former = htab_find(spaces->newest, &pid);

        if (former && !former->until && former->since)
            former->until = time;
        return;
    }
    struct address_space *space = space_start(spaces, pid, time);

    space->parent = parent;
    space->origin = ORIGIN_PARENT;
}

void address_spaces_exec(struct address_spaces *spaces, int pid, uint64_t time)
{
    if (is_stranger(spaces, pid))
        return;
    int parent = space_at(spaces, pid, time)->parent;
    struct address_space *space = space_start(spaces, pid, time);

    space->parent = parent;
    space->origin = ORIGIN_NONE;
}

void address_spaces_exit(struct address_spaces *spaces, int pid)
{
    struct address_space *space = htab_find(spaces->newest, &pid);

    if (space)
        space->leader_left = true;
}

void address_spaces_doubt(struct address_spaces *spaces)
{
    spaces->doubted = duration_kernel_now();
    /* A target's fork may be among them. */
    spaces->confined = false;
}

/* The space that `child` was forked from, if that is still kept. */
static const struct address_space *parent_of(const struct address_space *child)
{
    const struct address_space *parent = htab_find(child->spaces->newest, &child->parent);

    while (parent && parent->since >= child->since)
        parent = parent->older;
    return parent && (!parent->until || parent->until >= child->since) ? parent : NULL;
}

static void inherit(struct address_space *space)
{
    for (const struct address_space *child = space, *parent; space->origin == ORIGIN_PARENT;
         child = parent) {
        parent = parent_of(child);
        if (!parent) {
            space->origin = ORIGIN_PROCFS;
            return;
        }
        /* A compiler's thousands of pages aren't copied to each child: few children run them. */
        mappings_inherit(&space->mappings, &parent->mappings, child->since,
                         mapping_count(parent) <= MAX_UNSAMPLED_MAPPINGS);
        space->program = parent->program;
        space->confirmed = MIN(space->confirmed, parent->confirmed);
        space->text_in_doubt |= parent->text_in_doubt;
        space->origin = parent->origin;
    }
    /* What its parent has replaced since then is forgotten. */
    if (space->since < space->spaces->expired)
        space->origin = ORIGIN_PROCFS;
}

/* Whether records have told of the very mapping that procfs lists. They know more of its file. */
static bool is_known(const struct address_space *space, const struct mapping *listed,
                     const struct mapped_file_id *id)
{
    const struct mapping *known = mappings_find(&space->mappings, listed->start, UINT64_MAX);

    if (!known || known->end < listed->end || !known->file)
        return known && known->end >= listed->end && !id->inode;
    return known->file->id.inode == id->inode &&
           (!id->inode || known->start - known->offset == listed->start - listed->offset);
}

/* It takes the place of the memory that it was moved to, from when that was mapped. */
static void take_moved_text(struct address_space *space, const struct mapping *moved)
{
    const struct mapping *known = mappings_find(&space->mappings, moved->start, UINT64_MAX);

    if (!is_known(space, moved, &moved->file->id))
        mappings_replace(&space->mappings, moved, known ? known->since : moved->since);
}

/* `sure_from` is when the listed mapping is to replace a known one, or 0 if the records are right.
 */
static void take_listed(struct address_space *space, const struct listed_mapping *listed,
                        uint64_t sure_from)
{
    struct mapping mapping = listed->mapping;

    if (is_known(space, &mapping, &listed->id))
        return;
    attach_file(space, &mapping, &listed->id);
    if (!sure_from || !mappings_have_file(&space->mappings, &mapping, NULL)) {
        if (sure_from)
            mappings_add(&space->mappings, &mapping);
        else
            mappings_fill(&space->mappings, &mapping);
        return;
    }
    /* Nothing says when it took the other file's place, so samples until then get no name. */
    mapping.maybe_older = false;
    mapping.since = sure_from;
    mappings_replace(&space->mappings, &mapping, MIN(space->spaces->expired, sure_from));
}

/* False if procfs lists nothing, as for a process that has ended. */
static bool read_maps(struct address_space *space, int thread, uint64_t sure_from)
{
    struct mapping_listing listing = procfs_list_mappings(space->spaces->procfs, thread);
    struct mapped_file_route route = {
        .procfs = space->spaces->procfs, .pid = thread, .root_fd = space->surroundings.root_fd};
    struct mapping moved;

    for (size_t i = 0; i < listing.count; i++) {
        if (!listing.items[i].executable)
            continue;
        if (moved_text_find(&moved, &listing, i, space->spaces->files, route))
            take_moved_text(space, &moved);
        else
            take_listed(space, &listing.items[i], sure_from);
    }
    space->text_in_doubt = false;
    mapping_listing_release(&listing);
    return listing.count;
}

static void secure(struct address_space *space, uint64_t time)
{
    struct address_spaces *spaces = space->spaces;
    int thread = procfs_live_thread(spaces->procfs, space->pid);
    /* A child that is already gone most likely had its parent's root, and before an exec its
     * mappings. A file found that way still has to be the right inode. */
    int stand_in =
        thread || !space->parent ? thread : procfs_live_thread(spaces->procfs, space->parent);
    bool forked = space->origin == ORIGIN_PARENT, read = false;

    space->leader_left |= thread && thread != space->pid;
    procfs_read_birth(&space->surroundings, spaces->procfs, space->pid);
    if (stand_in)
        procfs_read_surroundings(&space->surroundings, spaces->procfs, stand_in);
    if (forked)
        inherit(space);
    bool doubted = space->confirmed < spaces->doubted;

    if (thread && !space->until && (space->origin == ORIGIN_PROCFS || doubted))
        read = read_maps(space, thread, doubted ? time : 0);
    if (!read && forked && space->origin == ORIGIN_PROCFS && !doubted &&
        !space_at(spaces, space->parent, space->since)->until)
        read = read_maps(space, procfs_live_thread(spaces->procfs, space->parent), 0);
    if (read)
        space->origin = ORIGIN_NONE;
    space->confirmed = MAX(space->confirmed, spaces->doubted);
    space->secured = true;
    space->overflowed = false;
    for (size_t i = 0; i < space->mappings.current.count; i++)
        hold_file(space, &space->mappings.current.items[i]);
}

struct address_space *address_spaces_secure(struct address_spaces *spaces, int pid, uint64_t time)
{
    struct address_space *space = space_at(spaces, pid, time);

    if (!space->secured)
        secure(space, time);
    bool doubted = space->confirmed < spaces->doubted;

    if (doubted || space->text_in_doubt)
        read_maps(space, thread_in(space), doubted ? duration_kernel_now() : 0);
    space->confirmed = MAX(space->confirmed, spaces->doubted);
    return space;
}

void address_spaces_announce(struct address_spaces *spaces, int pid, uint32_t image, uint64_t time)
{
    const struct address_space *space = space_at(spaces, pid, time);

    if (spaces->doubted && space->secured && space->image != image && !space->until) {
        address_spaces_exec(spaces, pid, time);
        space_at(spaces, pid, time)->origin = ORIGIN_PROCFS;
    }
    address_spaces_secure(spaces, pid, time)->image = image;
}

static int settle_names(void **slot, void *profile)
{
    for (struct address_space *space = *slot; space; space = space->older)
        if (space->jit_names)
            jit_names_settle(space->jit_names, profile);
    return 1;
}

static int expire_space(void **slot, void *context)
{
    struct address_spaces *spaces = context;
    struct address_space *space = *slot;

    if (space->until && space->until < spaces->expired) {
        htab_clear_slot(spaces->newest, slot);
        return 1;
    }
    /* Other threads may outlive the leader. */
    if (!space->until && (space->leader_left || spaces->doubted || !space->since) &&
        kill(space->pid, 0) != 0 && errno == ESRCH)
        space->until = duration_kernel_now();
    mappings_forget_before(&space->mappings, spaces->expired);
    while (space->older && space->older->until >= spaces->expired)
        space = space->older;
    space_free(space->older);
    space->older = NULL;
    return 1;
}

void address_spaces_expire(struct address_spaces *spaces, uint64_t time, struct profile *profile)
{
    spaces->expired = time;
    spaces->round++;
    htab_traverse_noresize(spaces->newest, settle_names, profile);
    htab_traverse(spaces->newest, expire_space, spaces);
    mapped_files_expire(spaces->files, time);
}

const struct mapping *address_space_find(struct address_space *space, uint64_t address,
                                         uint64_t time)
{
    return mappings_find(&space->mappings, address, time);
}

const struct mapping *address_space_find_code(struct address_space *space, uint64_t address,
                                              uint64_t time)
{
    const struct mapping *mapping = address_space_find(space, address, time);

    if (mapping || space->until || space->maps_round == space->spaces->round)
        return mapping;
    space->maps_round = space->spaces->round;
    read_maps(space, thread_in(space), 0);
    return address_space_find(space, address, time);
}

struct binary *address_space_binary(struct address_space *space, const struct mapping *mapping)
{
    struct mapped_file_route route = route_to(space, mapping);

    return mapped_file_binary(mapping->file, &route);
}

const char *address_space_jit_name(struct address_space *space, uint64_t address, uint64_t time)
{
    if (!space->jit_names)
        space->jit_names = jit_names_new(space->pid, &space->surroundings);
    return jit_names_find(space->jit_names, address, time);
}
