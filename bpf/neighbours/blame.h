/* Charges a CPU's waiting to the task that is running there, or to a CPU limit. */
#pragma once

#include "bpf/neighbours/waiters.h"

/* Intervals alternate between the two maps, so the loader empties a map that no CPU is writing. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, BLAME_CAPACITY);
    __type(key, struct blame_key);
    __type(value, struct blame_entry);
} blames_even SEC(".maps"), blames_odd SEC(".maps");

/* The paths of limited cgroups, by id. The cpu controller's hierarchy may differ from the rows'. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, LIMIT_CAPACITY);
    __type(key, __u64);
    __type(value, struct cgroup_record);
} limit_paths SEC(".maps");

static const struct cgroup_record no_names;

/* The culprit had been in the way for `before_ns` at the last call, and for `span_ns` since. */
static __always_inline void blame_add(struct blame *blame, __u64 wait_ns, __u64 before_ns,
                                      __u64 span_ns)
{
    __sync_fetch_and_add(&blame->wait_ns, wait_ns);
    if (!before_ns)
        __sync_fetch_and_add(&blame->times, 1);
    if (before_ns + span_ns > blame->longest_ns)
        blame->longest_ns = before_ns + span_ns;
}

static __always_inline void *blames_of(struct wait_cpu *cpu)
{
    return cpu->parity ? (void *)&blames_odd : (void *)&blames_even;
}

/* NULL if the map is full. */
static __always_inline struct blame_entry *blame_entry_for(struct wait_cpu *cpu,
                                                           struct blame_key *key)
{
    static const struct blame_entry empty;
    void *blames = blames_of(cpu);
    struct blame_entry *entry = bpf_map_lookup_elem(blames, key);

    if (entry)
        return entry;
    bpf_map_update_elem(blames, key, &empty, BPF_NOEXIST);
    return bpf_map_lookup_elem(blames, key);
}

static __always_inline struct blame *blame_of_task(struct wait_cpu *cpu, struct control *control,
                                                   struct task_struct *task)
{
    struct blame *nameless = cpu->sums.nameless;
    struct blame_key key = {.tgid = bpf_get_current_pid_tgid() >> 32};

    if (cpu->running != (__u64)task)
        return &nameless[NAMELESS_UNATTRIBUTED];
    if (!key.tgid)
        return &nameless[NAMELESS_IDLE];
    if (is_watched(control, task))
        return &nameless[NAMELESS_SELF];
    key.cgroups = (__u64)BPF_CORE_READ(task, cgroups);
    key.image = BPF_CORE_READ(task, self_exec_id);
    if (setup.nested_namespace && !visible_pid(control, task))
        return &nameless[NAMELESS_OUTSIDE];
    struct blame_entry *entry = blame_entry_for(cpu, &key);

    if (!entry)
        return &nameless[NAMELESS_UNATTRIBUTED];
    if (!entry->who.process_id) {
        __u64 cgroup = 0;

        identity_read(&entry->who, control, task);
        if (setup.track_cgroups)
            cgroup_look_up(control, task, &cgroup, false);
        entry->who.cgroup = cgroup;
    }
    return &entry->blame;
}

static __always_inline void blame_limit(struct wait_cpu *cpu, struct queue *queue, __u64 wait_ns,
                                        __u64 span_ns)
{
    struct task_group *limit = (void *)queue->limit;
    struct cgroup *cgroup = BPF_CORE_READ(limit, css.cgroup);
    struct blame_key key = {.cgroups = BPF_CORE_READ(cgroup, kn, id)};
    struct blame_entry *entry = blame_entry_for(cpu, &key);

    blame_add(entry ? &entry->blame : &cpu->sums.nameless[NAMELESS_UNATTRIBUTED], wait_ns,
              queue->throttled_ns, span_ns);
    queue->throttled_ns += span_ns;
    if (!bpf_map_lookup_elem(&limit_paths, &key.cgroups))
        cpu->new_limit = (__u64)cgroup;
}

static __always_inline void name_new_limit(struct wait_cpu *cpu)
{
    struct cgroup *cgroup = (void *)cpu->new_limit;
    __u64 id = BPF_CORE_READ(cgroup, kn, id);

    cpu->new_limit = 0;
    if (bpf_map_update_elem(&limit_paths, &id, &no_names, BPF_NOEXIST))
        return;
    struct cgroup_record *record = bpf_map_lookup_elem(&limit_paths, &id);

    if (record) {
        record->id = id;
        cgroup_write_names(record, cgroup);
    }
}

/* Blames a limit for its part of a queue's waiting, and leaves the rest in cpu->owed_ns. */
static __always_inline void settle_queue(struct wait_cpu *cpu, __u32 index, __u64 now)
{
    struct queue *queue = &cpu->queues[index];
    __u64 count, span = now - queue->since_ns;
    __s64 owed = ledger_settle(&cpu->ledgers[index], now, &count);

    queue->since_ns = now;
    if (owed <= 0)
        return;
    span = lesser(span, owed);
    if (index == SPARE_QUEUE) {
        blame_add(&cpu->sums.nameless[NAMELESS_UNATTRIBUTED], owed, 0, span);
        return;
    }
    if (kernel_has_limits() && queue->limit) {
        struct cfs_rq *cfs_rq = (void *)queue->cfs_rq;
        __u64 free_ns = now - limit_refilled_ns((void *)queue->limit);

        if (BPF_CORE_READ(cfs_rq, throttle_count) || free_ns >= span)
            free_ns = 0;
        __u64 after = lesser(count * free_ns, owed);

        blame_limit(cpu, queue, owed - after, span - free_ns);
        owed = (__s64)after;
        span = free_ns;
    }
    cpu->owed_ns += owed;
    if (span > cpu->span_ns)
        cpu->span_ns = span;
}

/* Settles the CPU: blames all its waiting so far. `task` is the task that has been running. */
static __always_inline void settle(struct wait_cpu *cpu, struct control *control,
                                   struct task_struct *task, __u64 now)
{
    for (__u32 i = 0; i < QUEUES; i++) {
        struct queue *queue = &cpu->queues[i];

        if (!cpu->ledgers[i])
            continue;
        settle_queue(cpu, i, now);
        if (!queue->cfs_rq && i != SPARE_QUEUE && queue->group == task_group_of(task))
            queue->cfs_rq = task_cfs_rq(task);
        queue_check_limit(queue);
    }
    if (kernel_has_limits() && cpu->new_limit)
        name_new_limit(cpu);
    if (cpu->owed_ns)
        blame_add(blame_of_task(cpu, control, task), cpu->owed_ns, cpu->stretch_ns, cpu->span_ns);
    cpu->stretch_ns += cpu->span_ns;
    cpu->owed_ns = cpu->span_ns = 0;
}
