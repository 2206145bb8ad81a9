#include "collect/neighbours.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "bpf/neighbours/shared.h"
#include "collect/cgroup/container.h"
#include "collect/cgroup/paths.h"
#include "collect/count/counting.h"
#include "collect/count/programs.h"
#include "model/neighbours.h"
#include "neighbours/neighbours.skel.h"

_Static_assert(WAIT_DECADES == WAIT_BUCKETS, "the kernel's buckets are the model's");

struct neighbours_watch {
    struct neighbours_bpf *programs;
    const struct counting *counting;
    struct containers *containers;
    struct cgroup_paths *limits;
    struct blame_key keys[BLAME_CAPACITY];
    struct blame_entry entries[BLAME_CAPACITY];
};

static struct neighbour neighbour_of(enum neighbour_cause cause, const struct blame *blame)
{
    return (struct neighbour){cause, .wait_ns = blame->wait_ns, .times = blame->times,
                              .longest_ns = blame->longest_ns};
}

static void add_sums(struct neighbours *neighbours, const struct wait_sums *sums)
{
    static const enum neighbour_cause causes[NAMELESS_COUNT] = {
        [NAMELESS_SELF] = CAUSE_SELF,
        [NAMELESS_IDLE] = CAUSE_IDLE,
        [NAMELESS_OUTSIDE] = CAUSE_OUTSIDE,
        [NAMELESS_UNATTRIBUTED] = CAUSE_UNATTRIBUTED,
    };
    struct waits waits = {.longest_ns = sums->longest_ns, .lost = sums->lost};

    memcpy(waits.counts, sums->counts, sizeof(waits.counts));
    memcpy(waits.ns, sums->ns, sizeof(waits.ns));
    waits_add(&neighbours->waits, &waits);
    for (size_t i = 0; i < NAMELESS_COUNT; i++) {
        struct neighbour neighbour = neighbour_of(causes[i], &sums->nameless[i]);

        if (neighbour.wait_ns)
            neighbours_add(neighbours, &neighbour);
    }
}

/* Returns what the program does, or a negative errno: -ENXIO if the CPU is offline. */
static int run_on(int cpu, const struct bpf_program *program, __u64 argument)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument),
                .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
    int error = bpf_prog_test_run_opts(bpf_program__fd(program), &run);

    return error ? error : (int)run.retval;
}

static void find_those_already_waiting(const struct neighbours_watch *watch)
{
    cpuset_for_each(cpu, counting_cpus(watch->counting))
        for (int left = run_on(cpu, watch->programs->progs.call_roll, 0); left > 0; left--)
            run_on(cpu, watch->programs->progs.answer_roll, left - 1);
}

/* Afterwards no CPU writes to the ended interval's map. */
static int end_interval(struct neighbours_watch *watch, struct neighbours *neighbours,
                        struct failure *failure)
{
    struct neighbours_bpf *programs = watch->programs;

    programs->bss->next_parity ^= 1;
    cpuset_for_each(cpu, counting_cpus(watch->counting)) {
        struct wait_cpu state;
        int error = run_on(cpu, programs->progs.end_interval, 0);

        if (error == -ENXIO)
            continue;
        if (!error)
            error = bpf_map_lookup_elem(bpf_map__fd(programs->maps.wait_cpus), &cpu, &state);
        if (error)
            return fail(failure, -error, "cannot read the waits of CPU %d: %s", cpu,
                        strerror(-error));
        if (neighbours)
            add_sums(neighbours, &state.ended);
    }
    return 0;
}

static int load(struct neighbours_watch *watch, const struct live_options *options, int pid,
                struct failure *failure)
{
    struct neighbours_bpf *programs = watch->programs =
        neighbours_bpf__open_opts(counting_open_options(watch->counting));

    if (!programs)
        return fail(failure, errno, "cannot open the BPF programs for neighbours: %m");
    int error = counting_share(watch->counting, programs->obj, &programs->rodata->setup, failure);

    if (error)
        return error;
    programs->rodata->watched_pid = pid;
    bpf_map__set_max_entries(programs->maps.wait_cpus, libbpf_num_possible_cpus());
    bpf_map__set_max_entries(programs->maps.waiters, options->max_tasks);
    error = neighbours_bpf__load(programs);
    if (error == -NOT_SUPPORTED_BY_JIT)
        return fail_with(failure, EOPNOTSUPP, REASON_OTHER, USE_INTERPRETER,
                         "--neighbours needs 64-bit atomics, which this kernel's JIT lacks");
    if (error || neighbours_bpf__attach(programs))
        return fail(failure, errno,
                    "the kernel refused the BPF programs for neighbours: %m; -v shows why");
    watch->limits = cgroup_paths_new(bpf_map__fd(programs->maps.limit_paths));
    error = end_interval(watch, NULL, failure);
    if (!error)
        find_those_already_waiting(watch);
    return error;
}

int neighbours_watch_open(struct neighbours_watch **result, const struct counting *counting,
                          const struct live_options *options, int pid, struct failure *failure)
{
    struct neighbours_watch *watch = memory_new(1, sizeof(*watch));

    watch->counting = counting;
    watch->containers = containers_new(options);
    int error = load(watch, options, pid, failure);

    if (error) {
        neighbours_watch_close(watch);
        return error;
    }
    *result = watch;
    return 0;
}

void neighbours_watch_close(struct neighbours_watch *watch)
{
    if (!watch)
        return;
    neighbours_bpf__destroy(watch->programs);
    cgroup_paths_free(watch->limits);
    containers_free(watch->containers);
    free(watch);
}

static const char *limit_path(struct neighbours_watch *watch, __u64 id)
{
    struct cgroup_record record;

    if (!cgroup_paths_find(watch->limits, id) &&
        !bpf_map_lookup_elem(bpf_map__fd(watch->programs->maps.limit_paths), &id, &record))
        cgroup_paths_add(watch->limits, &record);
    return cgroup_paths_find(watch->limits, id);
}

static void add_entry(struct neighbours_watch *watch, struct snapshot *snapshot,
                      const struct blame_key *key, const struct blame_entry *entry)
{
    struct neighbour neighbour =
        neighbour_of(key->tgid ? CAUSE_TASK : CAUSE_CPU_LIMIT, &entry->blame);
    struct identity *who = &neighbour.who;

    who->process_id = entry->who.process_id;
    who->pid = entry->who.pid;
    memcpy(who->process_comm, entry->who.process_comm, ROW_COMM_SIZE - 1);
    who->cgroup = key->tgid ? counting_cgroup(watch->counting, entry->who.cgroup)
                            : limit_path(watch, key->cgroups);
    containers_identify(watch->containers, snapshot, who);
    neighbours_add(snapshot->neighbours, &neighbour);
}

int neighbours_watch_collect(struct neighbours_watch *watch, struct snapshot *snapshot,
                             struct failure *failure)
{
    struct neighbours_bpf *programs = watch->programs;
    int ended = bpf_map__fd(programs->bss->next_parity ? programs->maps.blames_odd
                                                       : programs->maps.blames_even);
    __u32 position, count = BLAME_CAPACITY;

    snapshot->neighbours = neighbours_new(KEY_PROCESS);
    int error = end_interval(watch, snapshot->neighbours, failure);

    if (error)
        return error;
    error = bpf_map_lookup_and_delete_batch(ended, NULL, &position, watch->keys, watch->entries,
                                            &count, NULL);
    if (error && error != -ENOENT)
        return fail(failure, -error, "cannot read the neighbours: %s", strerror(-error));
    for (__u32 i = 0; i < count; i++)
        add_entry(watch, snapshot, &watch->keys[i], &watch->entries[i]);
    cgroup_paths_prune(watch->limits);
    containers_prune(watch->containers);
    return 0;
}
