#include "collect/count/cpu_events.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"

#define OTHER_DESCRIPTORS 64 /* maps, programs, links and files */
#define SAMPLER_DESCRIPTORS_PER_CPU 3

struct cpu_events {
    const struct plan *plan;
    const struct programs *programs;
    const char *procfs;
    int *fds;          /* indexed like the map; -1 where there is none */
    bool *switched_on; /* likewise, for the leaders of rotating groups */
};

int cpu_events_reserve(const struct plan *plan, const struct cpuset *cpus, struct failure *failure)
{
    rlim_t needed = OTHER_DESCRIPTORS;
    struct rlimit limit;

    for (size_t k = 0; k < plan->kind_count; k++) {
        const struct plan_kind *kind = &plan->kinds[k];
        struct cpuset watched = *cpus;
        size_t per_cpu = kind->counter_count + SAMPLER_DESCRIPTORS_PER_CPU;

        for (size_t g = 0; g < kind->group_count; g++)
            per_cpu += kind->groups[g].rotates;
        cpuset_intersect(&watched, &kind->cpus);
        needed += per_cpu * cpuset_count(&watched);
    }
    getrlimit(RLIMIT_NOFILE, &limit);

    rlim_t allowed = limit.rlim_max;

    limit.rlim_cur = limit.rlim_max = needed > allowed ? needed : allowed;
    if (setrlimit(RLIMIT_NOFILE, &limit) && needed > allowed)
        return fail(failure, EMFILE,
                    "counting on %d CPUs needs %llu file descriptors, and the limit is %llu; raise "
                    "it with 'ulimit -n %llu', or choose fewer CPUs with -C",
                    cpuset_count(cpus), (unsigned long long)needed, (unsigned long long)allowed,
                    (unsigned long long)needed);
    return 0;
}

static size_t slot_count(const struct cpu_events *events)
{
    return (size_t)events->programs->cpu_count * events->programs->setup.event_stride;
}

struct cpu_events *cpu_events_new(const struct plan *plan, const struct programs *programs,
                                  const char *procfs)
{
    struct cpu_events *events = memory_new(1, sizeof(*events));

    *events = (struct cpu_events){.plan = plan, .programs = programs, .procfs = procfs};
    events->switched_on = memory_new(slot_count(events), sizeof(bool));
    events->fds = memory_new(slot_count(events), sizeof(int));
    memset(events->fds, -1, slot_count(events) * sizeof(int));
    return events;
}

static void close_slots(struct cpu_events *events, __u32 first, size_t count)
{
    for (__u32 slot = first; slot < first + count; slot++) {
        if (events->fds[slot] < 0)
            continue;
        bpf_map_delete_elem(events->programs->events_map, &slot);
        /* The map lets go only after a grace period, when the next run may need the counter. */
        ioctl(events->fds[slot], PERF_EVENT_IOC_DISABLE, 0);
        close(events->fds[slot]);
        events->fds[slot] = -1;
    }
}

void cpu_events_free(struct cpu_events *events)
{
    if (!events)
        return;
    close_slots(events, 0, slot_count(events));
    free(events->fds);
    free(events->switched_on);
    free(events);
}

/* A group's slots are its clock's, its leader's and then its other members'. */
struct group {
    int cpu;
    __u32 clock_slot, leader_slot;
    const struct group_setup *setup;
    const struct perf_event_attr *attrs;
};

static size_t group_count(const struct cpu_events *events, int cpu)
{
    return events->plan->kinds[events->programs->cpus[cpu].kind].group_count;
}

static struct group group_at(const struct cpu_events *events, int cpu, size_t index)
{
    const struct setup *setup = &events->programs->setup;
    unsigned kind = events->programs->cpus[cpu].kind;
    const struct plan_kind *plan = &events->plan->kinds[kind];
    const struct group_setup *group = &setup->kinds[kind].groups[index];
    __u32 first = cpu * setup->event_stride + group->channel;

    return (struct group){cpu, first, first + 1, group, plan->attrs + plan->groups[index].first};
}

static int open_slot(struct cpu_events *events, const struct group *group, __u32 slot,
                     struct perf_event_attr attr, struct failure *failure)
{
    attr.disabled = slot == group->leader_slot;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;

    int fd = plan_open_event(&attr, group->cpu, events->fds[group->leader_slot], events->procfs,
                             failure);

    if (fd < 0)
        return fd;
    events->fds[slot] = fd;
    if (bpf_map_update_elem(events->programs->events_map, &slot, &fd, BPF_ANY))
        return fail(failure, errno, "can't give an event on CPU %d to the BPF programs: %s",
                    group->cpu, strerror(errno));
    return 0;
}

static int open_group(struct cpu_events *events, const struct group *group, struct failure *failure)
{
    const struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof(clock), .config = PERF_COUNT_SW_CPU_CLOCK};
    int error = 0;

    for (__u32 i = 0; !error && i < group->setup->count; i++)
        error = open_slot(events, group, group->leader_slot + i, group->attrs[i], failure);
    if (!error && group->setup->mode == GROUP_CLOCKED)
        error = open_slot(events, group, group->clock_slot, clock, failure);
    if (!error && (group->setup->mode == GROUP_PINNED || events->switched_on[group->leader_slot]) &&
        ioctl(events->fds[group->leader_slot], PERF_EVENT_IOC_ENABLE, 0))
        error = fail(failure, errno, "can't start the events on CPU %d: %s", group->cpu,
                     strerror(errno));
    if (error)
        close_slots(events, group->clock_slot, 1 + group->setup->count);
    return error;
}

int cpu_events_open(struct cpu_events *events, int cpu, struct failure *failure)
{
    int error = 0;

    for (size_t g = 0; !error && g < group_count(events, cpu); g++) {
        struct group group = group_at(events, cpu, g);

        error = open_group(events, &group, failure);
    }
    return error;
}

void cpu_events_close(struct cpu_events *events, int cpu)
{
    __u32 stride = events->programs->setup.event_stride;

    close_slots(events, cpu * stride, stride);
}

void cpu_events_switch(struct cpu_events *events, int cpu, size_t group, bool on)
{
    __u32 slot = group_at(events, cpu, group).leader_slot;

    events->switched_on[slot] = on;
    if (events->fds[slot] >= 0)
        ioctl(events->fds[slot], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* After hotplug an event that isn't pinned reads without error, but never runs. One that is only
 * waiting for another user's counters looks the same, and loses nothing by being opened again. */
static bool is_frozen(int fd)
{
    struct {
        uint64_t count, running;
    } first, second;

    return read(fd, &first, sizeof(first)) != sizeof(first) ||
           read(fd, &second, sizeof(second)) != sizeof(second) || first.running == second.running;
}

void cpu_events_repair(struct cpu_events *events, int cpu)
{
    const struct cpu_state *state = &events->programs->cpus[cpu];
    bool stopped[MAX_GROUPS] = {0}, any_stopped = false, pinned_runs = false, frozen = false;
    size_t count = group_count(events, cpu);
    struct failure ignored;

    for (size_t g = 0; g < count; g++)
        pinned_runs |=
            group_at(events, cpu, g).setup->mode == GROUP_PINNED && !state->counters.failed[g];
    /* The group that has its turn speaks for those that are switched off. */
    for (size_t g = 0; !pinned_runs && g < count; g++) {
        __u32 slot = group_at(events, cpu, g).leader_slot;

        frozen |= events->switched_on[slot] && is_frozen(events->fds[slot]);
    }
    for (size_t g = 0; g < count; g++) {
        struct group group = group_at(events, cpu, g);

        stopped[g] = state->counters.failed[g] || frozen || events->fds[group.leader_slot] < 0;
        if (stopped[g])
            close_slots(events, group.clock_slot, 1 + group.setup->count);
        any_stopped |= stopped[g];
    }
    /* A failed read makes the programs drop the old baseline, and the next one sets the new. */
    if (!any_stopped || programs_flush(events->programs, cpu))
        return;
    for (size_t g = 0; g < count; g++) {
        struct group group = group_at(events, cpu, g);

        if (stopped[g])
            open_group(events, &group, &ignored);
    }
    programs_flush(events->programs, cpu);
}
