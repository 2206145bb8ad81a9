#include "collect/regions/region_programs.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/memory.h"
#include "collect/count/counting.h"
#include "collect/count/programs.h"
#include "regions/regions.skel.h"

/* As shares of --max-tasks. */
#define TASKS_PER_OPEN_CALL 8
#define TASKS_PER_CALLING_THREAD 4
#define LEAST_CAPACITY 16
#define LONGEST_WAIT_US 1000000 /* for a program that was preempted */
#define WAIT_STEP_US 50

static size_t cpus_size(void)
{
    return libbpf_num_possible_cpus() * sizeof(struct region_cpu);
}

static void size_maps(const struct region_programs *programs, unsigned max_tasks, size_t landings)
{
    struct regions_bpf *skeleton = programs->skeleton;
    struct bpf_map *sums[] = {skeleton->maps.sums_even, skeleton->maps.sums_odd};
    struct bpf_map *lengths[] = {skeleton->maps.lengths_even, skeleton->maps.lengths_odd};
    size_t blocks = programs->setup.block_words * sizeof(__u64);

    bpf_map__set_value_size(skeleton->maps.calls, sizeof(struct call) + blocks);
    bpf_map__set_max_entries(skeleton->maps.calls,
                             MAX(max_tasks / TASKS_PER_OPEN_CALL, LEAST_CAPACITY));
    bpf_map__set_max_entries(skeleton->maps.region_cpus, libbpf_num_possible_cpus());
    bpf_map__set_max_entries(skeleton->maps.landings, landings + 1);
    for (size_t side = 0; side < ARRAY_SIZE(sums); side++) {
        bpf_map__set_value_size(sums[side], sizeof(struct call_sums) + blocks);
        bpf_map__set_max_entries(sums[side],
                                 MAX(max_tasks / TASKS_PER_CALLING_THREAD, LEAST_CAPACITY));
        bpf_map__set_max_entries(lengths[side], max_tasks);
    }
}

static int keep_link(struct region_programs *programs, struct bpf_link *link)
{
    if (!link)
        return -errno;
    *memory_append(programs->links, programs->link_count, programs->link_capacity) = link;
    return 0;
}

static int start(struct region_programs *programs)
{
    struct regions_bpf *skeleton = programs->skeleton;
    void *cpus =
        mmap(NULL, cpus_size(), PROT_READ, MAP_SHARED, bpf_map__fd(skeleton->maps.region_cpus), 0);

    if (cpus == MAP_FAILED)
        return -errno;
    programs->cpus = cpus;
    programs->control = &skeleton->bss->region;
    return keep_link(programs, bpf_program__attach(skeleton->progs.on_switch))
               ?: keep_link(programs, bpf_program__attach_raw_tracepoint(skeleton->progs.on_exit, "sched_process_exit"))
               ?: keep_link(programs, bpf_program__attach_raw_tracepoint(skeleton->progs.on_exit, "task_rename"));
}

int region_programs_open(struct region_programs *programs, const struct counting *counting,
                         const struct live_options *options, const struct probe_list *probes,
                         const struct region_programs *first, struct failure *failure)
{
    struct regions_bpf *skeleton = programs->skeleton =
        regions_bpf__open_opts(counting_open_options(counting));
    size_t landings = probe_list_count(probes, PROBE_LANDING);

    if (!skeleton)
        return fail(failure, errno, "can't open the programs for probes: %s", strerror(errno));
    int error = counting_share(counting, skeleton->obj, &programs->setup, failure);

    if (error)
        return error;
    skeleton->rodata->setup = programs->setup;
    size_maps(programs, options->max_tasks, landings);
    bpf_program__set_autoload(skeleton->progs.on_leave, probe_list_count(probes, PROBE_LEAVE));
    bpf_program__set_autoload(skeleton->progs.on_landing, landings);
    if (first)
        error = bpf_map__reuse_fd(skeleton->maps.hit_counts,
                                  bpf_map__fd(first->skeleton->maps.hit_counts));
    if (error || (error = regions_bpf__load(skeleton)) || (error = start(programs)))
        return fail(
            failure, -error,
            "the kernel refused the programs for probes: %s; they need CONFIG_UPROBE_EVENTS, "
            "and -v shows more",
            strerror(-error));
    return 0;
}

void region_programs_detach_last(struct region_programs *programs)
{
    bpf_link__destroy(programs->links[--programs->link_count]);
}

void region_programs_close(struct region_programs *programs)
{
    while (programs->link_count)
        region_programs_detach_last(programs);
    free(programs->links);
    if (programs->cpus)
        munmap(programs->cpus, cpus_size());
    regions_bpf__destroy(programs->skeleton);
}

int region_programs_attach(struct region_programs *programs, enum probe_role role,
                           const struct probe_place *place)
{
    const struct regions_bpf *skeleton = programs->skeleton;
    const struct bpf_program *by_role[PROBE_ROLES] = {
        [PROBE_START] = skeleton->progs.on_start,
        [PROBE_END] = skeleton->progs.on_end,
        [PROBE_LEAVE] = skeleton->progs.on_leave,
        [PROBE_LANDING] = skeleton->progs.on_landing,
    };
    LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = place->semaphore_offset);

    return keep_link(programs,
                     bpf_program__attach_uprobe_opts(by_role[role], place->pid, place->path,
                                                     place->offset, &options));
}

void region_programs_add_landing(struct region_programs *programs, uint64_t distance)
{
    bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.landings), &distance, &(__u8){0},
                        BPF_ANY);
}

void region_programs_switch(struct region_programs *programs)
{
    programs->control->side ^= 1;
    __sync_synchronize();
}

/* A program that starts after the switch takes the new side, so each CPU is waited for once. */
static void await_writers(const struct region_programs *programs)
{
    unsigned waited_us = 0;

    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
        for (; programs_load((__u64 *)&programs->cpus[cpu].writers) && waited_us < LONGEST_WAIT_US;
             waited_us += WAIT_STEP_US)
            usleep(WAIT_STEP_US);
}

int region_programs_empty(struct region_programs *programs, map_visitor visit_sums,
                          map_visitor visit_lengths, void *context)
{
    const struct regions_bpf *skeleton = programs->skeleton;
    bool even = programs->control->side;

    await_writers(programs);
    return map_walk(bpf_map__fd(even ? skeleton->maps.sums_even : skeleton->maps.sums_odd),
                    MAP_EMPTY, visit_sums, context)
               ?: map_walk(
                      bpf_map__fd(even ? skeleton->maps.lengths_even : skeleton->maps.lengths_odd),
                      MAP_EMPTY, visit_lengths, context);
}
