#include "collect/count/counting.h"

#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "collect/count/attribution.h"
#include "collect/count/boundary.h"
#include "collect/count/cpu_events.h"
#include "collect/count/initial_targets.h"
#include "collect/count/rotation.h"
#include "collect/count/setup.h"
#include "collect/count/stuck.h"
#include "collect/planning.h"

struct counting {
    bool counters_lent;
    const struct live_options *options;
    struct plan plan;
    struct cpuset cpus; /* watched; one that goes offline stays */
    struct initial_targets *initial;
    struct programs *programs;
    struct cpu_events *events;
    struct rotation *rotation;
    struct stuck_watch *stuck;
    struct cgroup_paths *paths;
    struct command_lines *command_lines;
    struct entry_reader *reader;
    struct sleepers *sleepers;
    struct boundary boundary;
    struct cpuset tickless, online;
    uint32_t moves; /* between cgroups, when the last interval ended */
    uint64_t run_start_ns, kernel_bytes;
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

static struct cpuset read_tickless(const struct live_options *options)
{
    char *list = file_read("%s/devices/system/cpu/nohz_full", options->sysfs);
    struct cpuset cpus;

    if (!list || !cpuset_parse(&cpus, list))
        cpus = (struct cpuset){0};
    free(list);
    return cpus;
}

/* A busy CPU without a tick has its task's time brought up to date once a second. */
static uint32_t max_lag_ns(const struct counting *counting, int cpu)
{
    struct timespec tick;

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return tick.tv_nsec + (cpuset_has(&counting->tickless, cpu) ? NS_PER_S : 0);
}

/* An estimate needs to know on which kind of core an entry's unread slices were. */
static uint16_t place_of(const struct setup *setup, int cpu, unsigned kind)
{
    return 1 + (setup->rows_by_cpu ? (unsigned)cpu : setup->estimate ? kind : 0);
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
    state->max_lag_ns = max_lag_ns(counting, cpu);
    state->random = duration_now(CLOCK_MONOTONIC) * (2 * cpu + 1);

    int error = cpu_events_open(counting->events, cpu, failure);

    cpuset_add(&counting->cpus, cpu);
    __atomic_store_n(&state->place, place_of(&counting->programs->setup, cpu, state->kind),
                     __ATOMIC_RELEASE);
    rotation_add_cpu(counting->rotation, cpu);
    return error;
}

/* Until its first flush a CPU takes every task for a stranger, even the idle one. */
static void forget_unwatched_time(struct counting *counting, int cpu)
{
    struct cpu_state *state = &counting->programs->cpus[cpu];

    state->times[0][OWNER_STRANGER] = state->times[1][OWNER_STRANGER] = (struct owner_time){0};
}

static int start(struct counting *counting, const struct cpuset *online, struct layout *layout,
                 struct failure *failure)
{
    struct programs *programs = counting->programs;
    int error;

    boundary_init(&counting->boundary, programs);
    counting->tickless = read_tickless(counting->options);
    counting->kernel_bytes = programs_kernel_bytes(programs);
    counting->events = cpu_events_new(&counting->plan, programs, counting->options->procfs);
    counting->stuck = stuck_watch_new(programs);
    counting->paths = cgroup_paths_new(programs->cgroups_map);
    counting->command_lines = programs->setup.command_lines ? command_lines_new() : NULL;
    counting->sleepers = counting->options->off_cpu ? sleepers_new(programs) : NULL;
    if ((error = entry_reader_open(&counting->reader, programs, counting->paths,
                                   counting->command_lines, failure)) ||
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
    error = boundary_cross(&counting->boundary, &counting->cpus, online, failure);
    cpuset_for_each(cpu, online)
        forget_unwatched_time(counting, cpu);
    counting->run_start_ns = counting->boundary.time_ns;
    programs->control->start_ns = counting->run_start_ns + counting->boundary.clock_skew;
    counting->online = *online;
    counting->moves = programs->control->moves;
    /* A command's tasks get their entries at birth. With -C, one may be running where it isn't
     * counted. Some room is kept for the tasks that run. */
    if (!error && !counting->options->target.command_pid && !counting->options->target.some_cpus) {
        programs->control->census_room = counting->options->max_tasks / 8 * 7;
        if (!programs_take_census(programs) && layout->off_cpu)
            layout_add_note(layout, "This kernel can't list its tasks to BPF, so a thread's sleep "
                                    "counts only once it has run.");
        programs->control->census_room = 0;
    }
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

    if (options->off_cpu && (options->target.some_cpus || options->keys & KEY_CPU))
        return fail_usage(
            failure,
            "a sleeping task is on no CPU, so --off-cpu can't go with -C, --by cpu or --per-cpu");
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
    layout->off_cpu = options->off_cpu;
    layout->extras = options->extras | EXTRA_USER;
    return start(counting, &online, layout, failure);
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
    sleepers_free(counting->sleepers);
    cgroup_paths_free(counting->paths);
    command_lines_free(counting->command_lines);
    boundary_release(&counting->boundary);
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

/* Returns whether a whole slice may have passed unseen. */
static bool fill_statistics(struct counting *counting, struct snapshot *snapshot)
{
    struct cpu_statistics now = {0}, *before = &counting->statistics;

    for (int cpu = 0; cpu < counting->programs->cpu_count; cpu++) {
        const struct cpu_statistics *own = &counting->programs->cpus[cpu].statistics;

        now.switches += own->switches;
        now.reads += own->reads;
        now.timed_switches += own->timed_switches;
        now.timed_ns += own->timed_ns;
        now.lost_slices += own->lost_slices;
        now.lost_command_lines += own->lost_command_lines;
        now.hidden_switches += own->hidden_switches;
        now.blind_spots += own->blind_spots;
    }
    snapshot->lost.tasks = now.lost_slices - before->lost_slices;
    snapshot->lost.command_lines = now.lost_command_lines - before->lost_command_lines;
    snapshot->lost.hidden_switches = now.hidden_switches - before->hidden_switches;
    snapshot->cost.switches = now.switches - before->switches;
    snapshot->cost.counter_reads = now.reads - before->reads;
    snapshot->cost.kernel_bytes = counting->kernel_bytes;

    /* A quiet interval has no timed switch of its own, so it takes the run's mean. */
    uint64_t timed = now.timed_switches - before->timed_switches;
    double mean_ns = timed ? (double)(now.timed_ns - before->timed_ns) / timed
                           : now.timed_ns / (now.timed_switches + 1e-9);

    snapshot->cost.bpf_ns = (uint64_t)(mean_ns * snapshot->cost.switches);

    bool was_blind = now.blind_spots > before->blind_spots;

    *before = now;
    return was_blind;
}

/* Returns whether a CPU had been running unwatched. */
static bool follow_hotplug(struct counting *counting, const struct cpuset *online)
{
    struct failure ignored;
    bool missed = false;

    rotation_pause(counting->rotation);
    cpuset_for_each(cpu, online) {
        if (cpuset_has(&counting->cpus, cpu)) {
            if (!counting->counters_lent)
                cpu_events_repair(counting->events, cpu);
        } else {
            missed = true;
            watch_cpu(counting, cpu, &ignored);
            programs_flush(counting->programs, cpu);
            forget_unwatched_time(counting, cpu);
        }
    }
    rotation_resume(counting->rotation);
    return missed;
}

void counting_lend_counters(struct counting *counting, bool lent)
{
    rotation_pause(counting->rotation);
    counting->counters_lent = lent;
    cpuset_for_each(cpu, &counting->cpus) {
        /* So that the slice in progress keeps what it has counted. */
        programs_flush(counting->programs, cpu);
        if (lent)
            cpu_events_close(counting->events, cpu);
        else
            cpu_events_repair(counting->events, cpu);
    }
    rotation_resume(counting->rotation);
}

int counting_collect(struct counting *counting, bool ends_run, struct snapshot *snapshot,
                     struct failure *failure)
{
    struct boundary *boundary = &counting->boundary;
    uint32_t interval = counting->programs->control->interval;
    uint64_t start_ns = boundary->time_ns;
    struct cpuset online;
    struct entry_list ran;

    if (read_online(counting->options, &online, failure))
        online = counting->cpus;

    int error = boundary_cross(boundary, &counting->cpus, &online, failure);

    if (error)
        return error;
    snapshot->interval_ns = boundary->time_ns - start_ns;
    snapshot->time = duration_now(CLOCK_REALTIME);

    bool some_cpus = counting->options->target.some_cpus;
    bool was_blind = fill_statistics(counting, snapshot);
    bool may_lack_tasks = was_blind && (!programs_take_census(counting->programs) || some_cpus);
    uint32_t moves = counting->programs->control->moves;
    bool doubt_migrants = was_blind && (some_cpus || counting->options->keys & KEY_CPU);
    bool doubt_all = was_blind && moves != counting->moves;

    /* Hidden switches between strangers aren't counted, unless they are why rows are partial. */
    if ((doubt_migrants || doubt_all || may_lack_tasks) && !snapshot->lost.hidden_switches)
        snapshot->lost.hidden_switches = 1;
    cgroup_paths_prune(counting->paths);
    if (counting->command_lines)
        command_lines_prune(counting->command_lines);
    error = entry_reader_collect(counting->reader, interval, &ran, failure);
    attribution_fill(
        &(struct attribution){
            .programs = counting->programs,
            .paths = counting->paths,
            .sleepers = counting->sleepers,
            .cpus = &counting->cpus,
            .interval = interval,
            .cpu_ns = boundary->cpu_ns,
            .left_asleep = boundary->left_asleep,
            .doubt_migrants = doubt_migrants,
            .doubt_all = doubt_all,
            .ends_run = ends_run,
            .run_start_ns = counting->run_start_ns + boundary->clock_skew,
            .end_ns = boundary->time_ns + boundary->clock_skew,
        },
        &ran, snapshot);
    stuck_watch_apply(counting->stuck, &counting->cpus, snapshot);
    if (follow_hotplug(counting, &online) || may_lack_tasks)
        snapshot->total->flags |= FLAG_PARTIAL;
    /* When in the interval a CPU came or went isn't known. */
    if (snapshot->idle && memcmp(&online, &counting->online, sizeof(online)) != 0)
        snapshot->idle->flags |= FLAG_PARTIAL;
    counting->online = online;
    counting->moves = moves;
    return error;
}

bool counting_target_ended(struct counting *counting)
{
    return counting->initial && initial_targets_all_ended(counting->initial, counting->programs);
}

void counting_await_exec(struct counting *counting, pid_t pid)
{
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

struct command_lines *counting_command_lines(const struct counting *counting)
{
    return counting->command_lines;
}

unsigned counting_word_size(const struct counting *counting)
{
    return counting->programs->control->word_size;
}

const struct cpuset *counting_cpus(const struct counting *counting)
{
    return &counting->cpus;
}

const struct plan *counting_plan(const struct counting *counting)
{
    return counting->counters_lent ? NULL : &counting->plan;
}
