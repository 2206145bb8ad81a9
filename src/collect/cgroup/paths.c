#include "collect/cgroup/paths.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* The programs forget a cgroup first. One that is still in use then has time to be sent again. */
#define IDLE_UNTIL_UNKNOWN 3
#define IDLE_UNTIL_FREED 6
#define CGROUP_ID_FORMAT "[cgroup %" PRIu64 "]" /* keeps apart those whose paths aren't whole */
#define CUT_SIZE 48

struct cgroup_path {
    uint64_t id;
    unsigned idle_intervals;
    bool is_cut;
    char text[];
};

struct cgroup_paths {
    htab_t table;
    int known_map;
};

struct cgroup_paths *cgroup_paths_new(int known_map)
{
    struct cgroup_paths *paths = memory_new(1, sizeof(*paths));

    paths->table = memory_id_table();
    paths->known_map = known_map;
    return paths;
}

void cgroup_paths_free(struct cgroup_paths *paths)
{
    if (!paths)
        return;
    htab_delete(paths->table);
    free(paths);
}

void cgroup_paths_add(struct cgroup_paths *paths, const struct cgroup_record *record)
{
    size_t size = record->size <= sizeof(record->names) ? record->size : 0;
    struct cgroup_path *path = memory_new(1, sizeof(*path) + size + CUT_SIZE);
    bool is_cut = !record->whole || record->lacks_leaf;
    char *out = stpcpy(path->text, !record->whole ? "..." : size ? "" : "/");

    while (size) {
        const char *previous = memrchr(record->names, '\0', size - 1);
        size_t start = previous ? previous + 1 - record->names : 0;

        *out++ = '/';
        out = mempcpy(out, record->names + start, size - 1 - start);
        size = start;
    }
    if (is_cut)
        sprintf(out, "%s" CGROUP_ID_FORMAT, record->lacks_leaf ? "/..." : "", (uint64_t)record->id);
    path->id = record->id;
    path->is_cut = is_cut;

    void **slot = htab_find_slot(paths->table, path, INSERT);

    free(*slot);
    *slot = path;
}

static const struct cgroup_path *use(struct cgroup_paths *paths, uint64_t id)
{
    struct cgroup_path *path = htab_find(paths->table, &id);

    if (path)
        path->idle_intervals = 0;
    return path;
}

const char *cgroup_paths_find(struct cgroup_paths *paths, uint64_t id)
{
    const struct cgroup_path *path = use(paths, id);

    return path ? path->text : NULL;
}

const char *cgroup_paths_name(struct cgroup_paths *paths, uint64_t id, struct snapshot *snapshot)
{
    const struct cgroup_path *path = use(paths, id);
    char unknown[CUT_SIZE];

    if (!path)
        snprintf(unknown, sizeof(unknown), CGROUP_ID_FORMAT, id);
    snapshot->lost.cgroups += !path || path->is_cut;
    return snapshot_keep_string(snapshot, path ? path->text : unknown);
}

static int age(void **slot, void *context)
{
    struct cgroup_paths *paths = context;
    struct cgroup_path *path = *slot;

    if (++path->idle_intervals == IDLE_UNTIL_UNKNOWN)
        bpf_map_delete_elem(paths->known_map, &path->id);
    else if (path->idle_intervals == IDLE_UNTIL_FREED)
        htab_clear_slot(paths->table, slot);
    return 1;
}

void cgroup_paths_prune(struct cgroup_paths *paths)
{
    htab_traverse(paths->table, age, paths);
}
