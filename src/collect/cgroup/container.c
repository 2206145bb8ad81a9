#include "collect/cgroup/container.h"

#include <fts.h>
#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "collect/cgroup/container_names.h"

#define FORGET_AFTER_INTERVALS 60

struct container {
    struct container_path path; /* first, so that the table takes a container for its ID */
    struct container_names names;
    uint64_t first_seen, last_seen, next_lookup; /* in intervals */
};

struct containers {
    const struct live_options *options;
    htab_t by_id;
    json_t *catalog; /* read at most once an interval, and only when needed */
    uint64_t interval;
};

static void free_container(void *container)
{
    container_names_release(&((struct container *)container)->names);
    free(container);
}

struct containers *containers_new(const struct live_options *options)
{
    struct containers *containers = memory_new(1, sizeof(*containers));

    containers->options = options;
    containers->by_id =
        htab_create_alloc(16, htab_hash_string, htab_eq_string, free_container, memory_new, free);
    return containers;
}

void containers_free(struct containers *containers)
{
    if (!containers)
        return;
    json_decref(containers->catalog);
    htab_delete(containers->by_id);
    free(containers);
}

/* A container can run before its files are written, so a name is sought again, ever less often. */
static void seek_names(struct containers *containers, struct container *container, pid_t pid)
{
    const struct container_names *names = &container->names;
    bool complete = names->container && (names->pod || !*container->path.pod_uid);

    if (complete || containers->interval < container->next_lookup)
        return;
    if (!containers->catalog)
        containers->catalog = container_catalog_read();
    container_catalog_name(containers->catalog, containers->options->procfs, &container->path, pid,
                           &container->names);
    container->next_lookup = 2 * containers->interval - container->first_seen + 1;
}

static const struct container *look_up(struct containers *containers,
                                       const struct container_path *path, pid_t pid)
{
    struct container **slot =
        (struct container **)htab_find_slot(containers->by_id, path->id, INSERT);

    if (!*slot) {
        *slot = memory_new(1, sizeof(**slot));
        (*slot)->path = *path;
        (*slot)->first_seen = containers->interval;
    }
    (*slot)->last_seen = containers->interval;
    seek_names(containers, *slot, pid);
    return *slot;
}

/* containerd's files must agree with the guess, but go before the container's last counts are read.
 * `cgroup` starts at the hierarchy's root. */
static bool parse_plain_path(const struct containers *containers, const char *cgroup,
                             struct container_path *path)
{
    return container_path_guess_plain(cgroup, path) &&
           (htab_find(containers->by_id, path->id) || container_is_containerds(path->id));
}

void containers_identify(struct containers *containers, struct snapshot *snapshot,
                         struct identity *who)
{
    struct container_path path;

    who->container_id = who->container = who->pod = who->pod_namespace = NULL;
    if (!who->cgroup || (!container_path_parse(who->cgroup, &path) &&
                         !parse_plain_path(containers, who->cgroup, &path)))
        return;
    const struct container_names *names = &look_up(containers, &path, who->pid)->names;

    who->container_id = snapshot_keep_string(snapshot, path.id);
    who->container = snapshot_keep_string(snapshot, names->container);
    who->pod = snapshot_keep_string(snapshot, names->pod);
    who->pod_namespace = snapshot_keep_string(snapshot, names->pod_namespace);
}

static int forget_if_idle(void **slot, void *context)
{
    const struct containers *containers = context;
    const struct container *container = *slot;

    if (containers->interval - container->last_seen > FORGET_AFTER_INTERVALS)
        htab_clear_slot(containers->by_id, slot);
    return 1;
}

void containers_prune(struct containers *containers)
{
    containers->interval++;
    json_decref(containers->catalog);
    containers->catalog = NULL;
    htab_traverse(containers->by_id, forget_if_idle, containers);
}

/* A name wins over an ID that starts with the same letters, as in Docker. */
enum match {
    MATCH_NONE,
    MATCH_ID,
    MATCH_NAME,
};

struct search {
    const char *wanted;
    enum match best;
    size_t count; /* of the best matches, of which the first two are kept */
    const struct container *found[2];
    char *directory;
};

static char *full_name(const struct container *container)
{
    const struct container_names *names = &container->names;

    if (!names->container)
        return row_short_id(container->path.id);
    if (!names->pod || !names->pod_namespace)
        return memory_strdup(names->container);
    return memory_printf("%s/%s/%s", names->pod_namespace, names->pod, names->container);
}

static enum match match_container(const struct container *container, const char *wanted)
{
    char *name = full_name(container);
    bool named = false;

    for (const char *tail = name; container->names.container && tail && !named;) {
        named = !strcasecmp(tail, wanted);
        tail = strchr(tail, '/');
        tail = tail ? tail + 1 : NULL;
    }
    free(name);
    if (named || !strcasecmp(container->path.id, wanted))
        return MATCH_NAME;
    return strncasecmp(container->path.id, wanted, strlen(wanted)) ? MATCH_NONE : MATCH_ID;
}

/* `cgroup` is the end of `directory`, from the hierarchy's root. */
static void consider(struct containers *containers, struct search *search, const char *directory,
                     const char *cgroup)
{
    struct container_path path;

    if ((!container_path_parse(cgroup, &path) && !parse_plain_path(containers, cgroup, &path)) ||
        cgroup[path.length])
        return;
    char *pids = file_read("%s/cgroup.procs", directory);
    const struct container *container = look_up(containers, &path, pids ? atoi(pids) : 0);
    enum match match = match_container(container, search->wanted);

    free(pids);
    if (match == MATCH_NONE || match < search->best || container == search->found[0])
        return;
    if (match > search->best) {
        free(search->directory);
        search->directory = memory_strdup(directory);
        search->best = match;
        search->count = 0;
    }
    if (search->count < ARRAY_SIZE(search->found))
        search->found[search->count] = container;
    search->count++;
}

static void search_hierarchy(struct containers *containers, struct search *search, const char *name)
{
    char *roots[] = {memory_printf("%s/fs/cgroup%s", containers->options->sysfs, name), NULL};
    int flags = FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV;
    FTS *tree = memory_check(fts_open(roots, flags, NULL));

    for (const FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D)
            consider(containers, search, entry->fts_path, entry->fts_path + strlen(roots[0]));
    }
    fts_close(tree);
    free(roots[0]);
}

static int refuse_ambiguous(const struct search *search, struct failure *failure)
{
    char *first = full_name(search->found[0]), *second = full_name(search->found[1]);
    char *first_id = row_short_id(search->found[0]->path.id);
    char *second_id = row_short_id(search->found[1]->path.id);
    int error = fail(failure, EINVAL,
                     "'%s' matches %zu containers, such as %s (%s) and %s (%s); give more "
                     "of the ID, or NAMESPACE/POD/NAME",
                     search->wanted, search->count, first, first_id, second, second_id);

    free(first);
    free(second);
    free(first_id);
    free(second_id);
    return error;
}

static int search_hierarchies(struct containers *containers, struct search *search,
                              struct failure *failure)
{
    /* On a v1 or hybrid machine the first is a tmpfs, and the walk doesn't leave it. */
    static const char *const hierarchies[] = {"", "/pids", "/cpu", "/perf_event", "/unified"};

    if (!*search->wanted)
        return fail_usage(failure, "--container needs an ID or a name");
    for (size_t i = 0; i < ARRAY_SIZE(hierarchies) && !search->count; i++)
        search_hierarchy(containers, search, hierarchies[i]);
    if (!search->count)
        return fail(failure, ENOENT,
                    "no container under %s/fs/cgroup has the ID or name '%s'; 'bpfpmu top --by "
                    "container' lists those that are running",
                    containers->options->sysfs, search->wanted);
    return search->count > 1 ? refuse_ambiguous(search, failure) : 0;
}

int containers_find(struct containers *containers, const char *id_or_name, char **directory,
                    struct failure *failure)
{
    /* kubectl shows an ID as "containerd://ID", and docker inspect a name as "/NAME". */
    const char *scheme_end = strstr(id_or_name, "://");
    char *copy = memory_strdup(scheme_end ? scheme_end + 1 : id_or_name);
    const char *wanted = text_trim(copy);
    struct search search = {.wanted = wanted + strspn(wanted, "/")};
    int error = search_hierarchies(containers, &search, failure);

    if (error)
        free(search.directory);
    else
        *directory = search.directory;
    free(copy);
    return error;
}
