/* A task's cgroup in the chosen hierarchy. Paths come from the kernel rather than from cgroupfs, so
 * a path is whole inside a cgroup namespace and outlives its directory. */
#pragma once

#include "bpf/count/maps.h"

#define MAX_HIERARCHIES 24
#define MAX_CGROUP_DEPTH 32

static __always_inline struct cgroup *cgroup_of_controller(struct css_set *set, __u32 controller)
{
    struct cgroup_subsys_state *state;

    bpf_probe_read_kernel(&state, sizeof(state),
                          (void *)set + bpf_core_field_offset(set->subsys) +
                              controller * sizeof(state));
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

static __always_inline bool cgroup_is_under_target(struct cgroup *cgroup)
{
    for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == setup.target_cgroup)
            return true;
        cgroup = cgroup_parent(cgroup);
    }
    return false;
}

static __always_inline void cgroup_write_names(struct cgroup_record *record, struct cgroup *cgroup)
{
    record->size = 0;
    record->whole = false;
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
