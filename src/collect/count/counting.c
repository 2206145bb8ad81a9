#include "collect/count/counting.h"

#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "collect/count/attribution.h"
#include "collect/count/cpu_events.h"
#include "collect/count/initial_targets.h"
#include "collect/count/rotation.h"
#include "collect/count/setup.h"
#include "collect/count/stuck.h"
#include "collect/planning.h"

struct counting {
    const struct live_options *options;
    struct plan plan;
    struct cpuset cpus; /* watched; one that goes offline stays */
    struct initial_targets *initial;
    struct programs *programs;
    struct cpu_events *events;
    struct rotation *rotation;
    struct stuck_watch *stuck;
    struct cgroup_paths *paths;
    struct entry_reader *reader;
    pid_t command_pid;
    uint64_t run_start_ns, interval_start_ns, kernel_bytes;
    int64_t clock_skew;               /* from our monotonic clock to the programs' */
    struct cpu_statistics statistics; /* summed, as of the last interval */
};

static int read_online(const struct live_options *options, struct cpuset *online,
                       struct failure *failure)
{
    char *list = file_read("%s/devices/system/cpu/online", options->sysfs);
    bool valid = list && cpuset_parse(online, list) && cpuset_count(online);

    free(list);
    if (!valid)
        return fail(failure, ENOENT,
                    "can't read the online CPUs from %s/devices/system/cpu/online; mount sysfs, or "
                    "give it with --sysfs",
                    options->sysfs);
    if (options->target.some_cpus)
        cpuset_intersect(online, &options->target.cpus);
    return 0;
}

static int watch_cpu(struct counting *counting, int cpu, struct failure *failure)
{
    if (cpu >= counting->programs->cpu_count)
        return fail(failure, ENODEV,
                    "%s lists CPU %d, which this kernel doesn't have; give this machine's sysfs",
                    counting->options->sysfs, cpu);

    struct cpu_state *state = &counting->programs->cpus[cpu];

    for (size_t k = 0; k < counting->plan.kind_count; k++)
        if (cpuset_has(&counting->plan.kinds[k].cpus, cpu))
            state->kind = k;
    state->random = duration_now(CLOCK_MONOTONIC) * (2 * cpu + 1);

    int error = cpu_events_open(counting->events, cpu, failure);

    cpuset_add(&counting->cpus, cpu);
    __atomic_store_n(&state->watched, true, __ATOMIC_RELEASE);
    rotation_add_cpu(counting->rotation, cpu);
    return error;
}

/* The programs read their clock at `theirs`, while ours went from `before` to `after`. Any delay
 * makes the skew seem lower than it is, so the highest is the best. Outside a time namespace the
 * two clocks are one. */
static void refine_skew(struct counting *counting, uint64_t before, uint64_t theirs, uint64_t after)
{
    int64_t skew = before <= theirs && theirs <= after ? 0 : (int64_t)(theirs - after);

    if (skew > counting->clock_skew)
        counting->clock_skew = skew;
}

/* The old interval lasts until the last CPU has left it, so the clock is read after the flushes. */
static int begin_interval(struct counting *counting, struct failure *failure)
{
    uint64_t before = duration_now(CLOCK_MONOTONIC), last_slice_ns = 0;

    __atomic_add_fetch(&counting->programs->control->interval, 1, __ATOMIC_SEQ_CST);
    cpuset_for_each(cpu, &counting->cpus) {
        int error = programs_flush(counting->programs, cpu);

        if (error && error != -ENXIO)
            return fail(failure, -error, "can't read the counters of CPU %d: %s", cpu,
                        strerror(-error));

        uint64_t slice_ns =
            __atomic_load_n(&counting->programs->cpus[cpu].slice.start_ns, __ATOMIC_ACQUIRE);

        if (slice_ns > last_slice_ns)
            last_slice_ns = slice_ns;
    }
    counting->interval_start_ns = duration_now(CLOCK_MONOTONIC);
    refine_skew(counting, before, last_slice_ns, counting->interval_start_ns);
    return 0;
}

static int start(struct counting *counting, const struct cpuset *online, struct failure *failure)
{
    struct programs *programs = counting->programs;
    int error;

    counting->kernel_bytes = programs_kernel_bytes(programs);
    counting->events = cpu_events_new(&counting->plan, programs, counting->options->procfs);
    counting->stuck = stuck_watch_new(programs);
    counting->paths = cgroup_paths_new(programs->cgroups_map);
    if ((error = entry_reader_open(&counting->reader, programs, counting->paths, failure)) ||
        (error = rotation_open(&counting->rotation, programs, counting->events,
                               counting->options->procfs, failure)))
        return error;
    if (counting->initial &&
        (error = initial_targets_publish(counting->initial, programs, failure)))
        return error;
    __atomic_store_n(&programs->control->initial_targets_listed, true, __ATOMIC_SEQ_CST);
    counting_await_exec(counting, counting->options->target.command_pid);
    rotation_pause(counting->rotation);
    cpuset_for_each(cpu, online)
        error = error ?: watch_cpu(counting, cpu, failure);
    rotation_resume(counting->rotation);
    if (error)
        return error;
    counting->clock_skew = programs->clock_skew;
    error = begin_interval(counting, failure);
    counting->run_start_ns = counting->interval_start_ns;
    return error;
}

static int prepare(struct counting *counting, const char *cgroup, struct layout *layout,
                   struct failure *failure)
{
    const struct live_options *options = counting->options;
    struct hierarchy hierarchy = {0};
    struct cpuset online;
    struct setup setup;
    int error;

    if (options->target.pid_count + options->target.tid_count &&
        (error =
             initial_targets_new(&counting->initial, &options->target, options->procfs, failure)))
        return error;
    if (setup_needs_cgroups(options) && (error = hierarchy_choose(&hierarchy, cgroup, failure)))
        return error;
    if ((error = read_online(options, &online, failure)) ||
        (error = planning_run(&counting->plan, layout, options, &online, failure)))
        return error;
    setup_fill(&setup, options, &counting->plan, layout, &hierarchy);
    if ((error = programs_open(&counting->programs, &setup, options,
                               counting->initial ? initial_targets_capacity(counting->initial) : 0,
                               failure)))
        return error;
    if (!counting->programs->control->has_wait_time)
        layout->wait_missing =
            reason_copy(REASON(REASON_OTHER, "this kernel doesn't time run-queue waits",
                               "build it with CONFIG_SCHEDSTATS or CONFIG_TASK_DELAY_ACCT"));
    return start(counting, &online, failure);
}

int counting_open(struct counting **out, const struct live_options *options, const char *cgroup,
                  struct layout *layout, struct failure *failure)
{
    struct counting *counting = memory_new(1, sizeof(*counting));

    counting->options = options;

    int error = prepare(counting, cgroup, layout, failure);

    if (error)
        counting_close(counting);
    else
        *out = counting;
    return error;
}

void counting_close(struct counting *counting)
{
    if (!counting)
        return;
    entry_reader_close(counting->reader);
    cgroup_paths_free(counting->paths);
    stuck_watch_free(counting->stuck);
    rotation_close(counting->rotation);
    cpu_events_free(counting->events);
    programs_close(counting->programs);
    initial_targets_free(counting->initial);
    free(counting);
}

int counting_fd(const struct counting *counting)
{
    return counting->programs->ring_map;
}

void counting_service(struct counting *counting)
{
    entry_reader_drain(counting->reader);
}

static void fill_statistics(struct counting *counting, struct snapshot *snapshot)
{
    struct cpu_statistics now = {0}, *before = &counting->statistics;

    for (int cpu = 0; cpu < counting->programs->cpu_count; cpu++) {
        const struct cpu_statistics *own = &counting->programs->cpus[cpu].statistics;

        now.switches += own->switches;
        now.reads += own->reads;
        now.timed_switches += own->timed_switches;
        now.timed_ns += own->timed_ns;
        now.lost_slices += own->lost_slices;
        now.hidden_switches += own->hidden_switches;
    }
    if (!setup_rows_are_cpus(counting->options))
        snapshot->lost.tasks = now.lost_slices - before->lost_slices;
    snapshot->lost.hidden_switches = now.hidden_switches - before->hidden_switches;
    snapshot->cost.switches = now.switches - before->switches;
    snapshot->cost.counter_reads = now.reads - before->reads;
    snapshot->cost.kernel_bytes = counting->kernel_bytes;

    /* A quiet interval has no timed switch of its own, so it takes the run's mean. */
    uint64_t timed = now.timed_switches - before->timed_switches;
    double mean_ns = timed ? (double)(now.timed_ns - before->timed_ns) / timed
                           : now.timed_ns / (now.timed_switches + 1e-9);

    snapshot->cost.bpf_ns = (uint64_t)(mean_ns * snapshot->cost.switches);
    *before = now;
}

/* Returns whether a CPU had been running unwatched. */
static bool follow_hotplug(struct counting *counting)
{
    struct failure ignored;
    struct cpuset online;
    bool missed = false;

    if (read_online(counting->options, &online, &ignored))
        return false;
    rotation_pause(counting->rotation);
    cpuset_for_each(cpu, &online) {
        if (cpuset_has(&counting->cpus, cpu)) {
            cpu_events_repair(counting->events, cpu);
        } else {
            missed = true;
            watch_cpu(counting, cpu, &ignored);
            programs_flush(counting->programs, cpu);
        }
    }
    rotation_resume(counting->rotation);
    return missed;
}

int counting_collect(struct counting *counting, struct snapshot *snapshot, struct failure *failure)
{
    uint64_t interval_start_ns = counting->interval_start_ns;
    struct attribution attribution = {
        .programs = counting->programs,
        .paths = counting->paths,
        .cpus = &counting->cpus,
        .interval = counting->programs->control->interval,
        .rows_are_cpus = setup_rows_are_cpus(counting->options),
        .command_pid = counting->command_pid,
    };
    struct entry_list ran;
    int error = begin_interval(counting, failure);

    if (error)
        return error;
    snapshot->interval_ns = counting->interval_start_ns - interval_start_ns;
    snapshot->time = duration_now(CLOCK_REALTIME);
    attribution.run_start_ns = counting->run_start_ns + counting->clock_skew;
    attribution.end_ns = counting->interval_start_ns + counting->clock_skew;
    cgroup_paths_prune(counting->paths);
    error = entry_reader_collect(counting->reader, attribution.interval, &ran, failure);
    attribution_fill(&attribution, &ran, snapshot);
    stuck_watch_apply(counting->stuck, &counting->cpus, snapshot);
    fill_statistics(counting, snapshot);
    if (follow_hotplug(counting))
        snapshot->total->flags |= FLAG_PARTIAL;
    return error;
}

bool counting_target_ended(struct counting *counting)
{
    return counting->initial && initial_targets_all_ended(counting->initial, counting->programs);
}

void counting_await_exec(struct counting *counting, pid_t pid)
{
    counting->command_pid = pid;
    __atomic_store_n(&counting->programs->control->exec_pid, pid, __ATOMIC_SEQ_CST);
}

const struct bpf_object_open_opts *counting_open_options(const struct counting *counting)
{
    return &counting->programs->open_options;
}

int counting_share(const struct counting *counting, struct bpf_object *object, struct setup *setup,
                   struct failure *failure)
{
    int error = programs_share_maps(counting->programs, object);

    *setup = counting->programs->setup;
    return error ? fail(failure, -error, "can't share the counting maps: %s", strerror(-error)) : 0;
}

const char *counting_cgroup(const struct counting *counting, uint64_t id)
{
    if (!cgroup_paths_find(counting->paths, id))
        entry_reader_drain(counting->reader);
    return cgroup_paths_find(counting->paths, id);
}

const struct cpuset *counting_cpus(const struct counting *counting)
{
    return &counting->cpus;
}

const struct plan *counting_plan(const struct counting *counting)
{
    return &counting->plan;
}
