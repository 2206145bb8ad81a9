/* A task's cgroup in the chosen hierarchy. Paths come from the kernel rather than from cgroupfs, so
 * a path is whole inside a cgroup namespace and outlives its directory. */
#pragma once

#include "bpf/count/maps.h"

#define MAX_HIERARCHIES 24
#define MAX_CGROUP_DEPTH 32      /* of a path */
#define MOST_CGROUP_LEVELS 65536 /* their lists of ancestors would take 16 GiB */
#define NO_CGROUP (~0ULL >> 1)

static __always_inline struct cgroup *cgroup_of_controller(struct css_set *set, __u32 controller)
{
    struct cgroup_subsys_state *state =
        kernel_pointer_at((void *)set + bpf_core_field_offset(set->subsys), controller);

    return BPF_CORE_READ(state, cgroup);
}

static __always_inline bool cgroup_is_in_hierarchy(struct cgroup *cgroup)
{
    return (__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == setup.hierarchy;
}

/* A v1 hierarchy without a controller, such as name=systemd, is found only through cgrp_links. */
static __always_inline struct cgroup *cgroup_by_links(struct css_set *set)
{
    struct list_head *head = (void *)set + bpf_core_field_offset(set->cgrp_links), *node = head;

    for (int i = 0; i < MAX_HIERARCHIES; i++) {
        node = BPF_CORE_READ(node, next);
        if (node == head)
            break;
        struct cgrp_cset_link *link =
            (void *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
        struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

        if (cgroup_is_in_hierarchy(cgroup))
            return cgroup;
    }
    return NULL;
}

static __always_inline struct cgroup *cgroup_of(struct control *control, struct task_struct *task,
                                                bool direct)
{
    struct css_set *set = FIELD(direct, task, cgroups);

    if (!setup.hierarchy)
        return BPF_CORE_READ(set, dfl_cgrp);
    return setup.has_controller ? cgroup_of_controller(set, control->controller)
                                : cgroup_by_links(set);
}

static __always_inline __u64 cgroup_id_of(struct control *control, struct task_struct *task,
                                          bool direct)
{
    if (direct && !setup.hierarchy)
        return task->cgroups->dfl_cgrp->kn->id;
    struct cgroup *cgroup = cgroup_of(control, task, direct);

    return BPF_CORE_READ(cgroup, kn, id);
}

static __always_inline struct cgroup *cgroup_parent(struct cgroup *cgroup)
{
    return BPF_CORE_READ(cgroup, self.parent, cgroup);
}

/* The root is first, and the cgroup itself last. Before Linux 6.1 these are IDs, and not cgroups.
 */
static __always_inline void *ancestors_of(struct cgroup *cgroup)
{
    struct cgroup___old *old = (void *)cgroup;
    __u64 offset;

    /* The barriers keep clang from fetching the offset that this kernel doesn't have. */
    if (bpf_core_field_exists(old->ancestor_ids)) {
        offset = bpf_core_field_offset(old->ancestor_ids);
        asm volatile("/* IDs */" : "+r"(offset));
    } else {
        offset = bpf_core_field_offset(cgroup->ancestors);
        barrier_var(offset);
    }
    return (void *)cgroup + offset;
}

static __always_inline bool ancestors_are_ids(void)
{
    return bpf_core_field_exists(((struct cgroup___old *)0)->ancestor_ids);
}

static __always_inline __u64 ancestor_id(void *ancestors, __u64 level)
{
    __u64 id;

    if (!ancestors_are_ids()) {
        struct cgroup *ancestor = kernel_pointer_at(ancestors, level);

        return BPF_CORE_READ(ancestor, kn, id);
    }
    bpf_probe_read_kernel(&id, sizeof(id), ancestors + level * sizeof(id));
    return id;
}

/* A cgroup is made after its parent and so has a higher ID, which allows a binary search. */
static __always_inline bool cgroup_is_under_target(struct cgroup *cgroup)
{
    __u64 deepest = BPF_CORE_READ(cgroup, level), level = 0;
    void *ancestors = ancestors_of(cgroup);

    /* The mask hides the level from the verifier, which would follow each value apart. */
    for (__u64 step = MOST_CGROUP_LEVELS / 2; step; step /= 2) {
        __u64 lower = level + step;
        __u64 id = lower <= deepest ? ancestor_id(ancestors, lower) : NO_CGROUP;

        level += step & (__s64)(id - setup.target_cgroup - 1) >> 63;
    }
    return ancestor_id(ancestors, level) == setup.target_cgroup;
}

/* Of a cgroup that is too deep, the first levels are kept where the kernel lists them, as those
 * tell its container. */
static __always_inline void cgroup_write_names(struct cgroup_record *record, struct cgroup *cgroup)
{
    record->size = 0;
    record->whole = false;
    record->lacks_leaf = !ancestors_are_ids() && BPF_CORE_READ(cgroup, level) >= MAX_CGROUP_DEPTH;
    if (record->lacks_leaf)
        cgroup = kernel_pointer_at(ancestors_of(cgroup), MAX_CGROUP_DEPTH - 1);
    for (int depth = 0; depth < MAX_CGROUP_DEPTH; depth++) {
        struct cgroup *parent = cgroup_parent(cgroup);
        /* Through memory, so that the verifier doesn't follow every possible sum. */
        __u64 size = *(volatile __u16 *)&record->size;

        record->whole = !parent;
        if (!parent || size > CGROUP_PATH_SIZE)
            return;
        record->size += bpf_probe_read_kernel_str(record->names + size, CGROUP_NAME_SIZE,
                                                  BPF_CORE_READ(cgroup, kn, name));
        cgroup = parent;
    }
}

static __always_inline void cgroup_announce(struct cgroup *cgroup, __u64 id, __u8 within)
{
    if (bpf_map_update_elem(&known_cgroups, &id, &within, BPF_NOEXIST))
        return;
    struct cgroup_record *record = bpf_ringbuf_reserve(&task_ring, sizeof(*record), 0);

    if (!record) {
        bpf_map_delete_elem(&known_cgroups, &id);
        return;
    }
    record->type = RECORD_CGROUP;
    record->id = id;
    cgroup_write_names(record, cgroup);
    bpf_ringbuf_submit(record, ring_wakeup_flags());
}

/* Gives the id of the task's cgroup, and sends a new cgroup's path to the loader. Returns whether
 * the cgroup is within the target; always true unless the target is a cgroup. */
static __always_inline bool cgroup_look_up(struct control *control, struct task_struct *task,
                                           __u64 *id, bool direct)
{
    __u64 key = cgroup_id_of(control, task, direct);
    __u8 *known = bpf_map_lookup_elem(&known_cgroups, &key);

    *id = key;
    if (known)
        return *known;
    struct cgroup *cgroup = cgroup_of(control, task, direct);
    bool within = setup.target_mode != TARGET_CGROUP || cgroup_is_under_target(cgroup);

    /* The task may have moved since its id was read. */
    *id = BPF_CORE_READ(cgroup, kn, id);
    cgroup_announce(cgroup, *id, within);
    return within;
}
