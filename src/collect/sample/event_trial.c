#include "collect/sample/event_trial.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"

#define TRIAL_PERIOD 100000
#define RATE_NS (5 * NS_PER_MS)
#define TRIAL_NS (20 * NS_PER_MS)

/* -1 if there is none. */
static int first_cpu(const struct event_choice_kind *kind, const struct cpuset *cpus)
{
    struct cpuset both = kind->cpus;

    cpuset_intersect(&both, cpus);
    return cpuset_next(&both, 0);
}

/* A pinned event that got no counter reads as empty. */
static bool gets_counter(int fd)
{
    struct event_reading reading;

    return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0 && read(fd, &reading, sizeof(reading)) > 0;
}

/* Pins copies of the events, as one group or each by itself. They displace the groups that take
 * turns, and so get what one turn can have. */
static bool all_get_counters(const struct perf_event_attr *attrs, size_t count, bool as_group,
                             int cpu, const char *procfs)
{
    int fds[LAYOUT_MAX_COUNTERS];
    size_t open = 0;
    struct failure ignored;

    for (; open < count; open++) {
        struct perf_event_attr attr = attrs[open];

        attr.pinned = attr.disabled = !as_group || !open;
        fds[open] = plan_open_event(&attr, cpu, attr.pinned ? -1 : fds[0], procfs, &ignored);
        if (fds[open] < 0)
            break;
    }
    bool run = open == count;

    for (size_t i = 0; i < open && (!as_group || !i); i++)
        run &= gets_counter(fds[i]);
    while (open)
        close(fds[--open]);
    return run;
}

/* Pinned groups need no trial: they were opened first, and so keep their counters. */
static bool leaves_room(const struct plan *plan, int cpu, const char *procfs)
{
    const struct plan_kind *kind = plan->kinds;

    while (!cpuset_has(&kind->cpus, cpu))
        kind++;
    for (const struct plan_group *group = kind->groups; group < kind->groups + kind->group_count;
         group++)
        if (group->rotates &&
            !all_get_counters(kind->attrs + group->first, group->count, true, cpu, procfs))
            return false;
    return all_get_counters(kind->reserved, kind->reserved_count, false, cpu, procfs);
}

/* Returns 1 if they fit, 0 if not, or a negative errno. */
static int fits_on(const struct perf_event_attr *attrs, size_t count, const struct plan *plan,
                   int cpu, const char *procfs, struct failure *failure)
{
    int fds[PROFILE_MAX_EVENTS], result = 1;
    size_t open = 0;
    bool takes_counter = false;

    while (result == 1 && open < count) {
        int fd = plan_open_event(&attrs[open], cpu, -1, procfs, failure);

        takes_counter |= attrs[open].type != PERF_TYPE_SOFTWARE;
        result = fd < 0 ? fd : gets_counter(fds[open++] = fd);
    }
    if (result == 1 && plan && takes_counter)
        result = leaves_room(plan, cpu, procfs);
    while (open)
        close(fds[--open]);
    return result;
}

int event_trial_fit(const struct event_choice *choice, const struct plan *plan,
                    const struct cpuset *cpus, const char *procfs, struct failure *failure)
{
    size_t count = 1 + choice->setup.other_count;
    bool tried = false;

    for (size_t k = 0; k < choice->kind_count; k++) {
        int cpu = first_cpu(&choice->kinds[k], cpus);

        if (cpu < 0)
            continue;
        int fits = fits_on(choice->kinds[k].attrs, count, plan, cpu, procfs, failure);

        if (fits < 0)
            return fits;
        if (!fits && count > 1)
            return fail_with(
                failure, EBUSY, REASON_COUNTERS_BUSY,
                "'sysctl kernel.nmi_watchdog=0' or stopping other profilers frees some",
                "can't sample %zu events together: too few counters are free", count);
        if (!fits)
            return fail_with(failure, EBUSY, REASON_COUNTERS_BUSY,
                             "count less, as with --td-level 0, or stop other profilers",
                             "can't sample %s: no counter is free", choice->setup.event);
        tried = true;
    }
    return tried ? 0
                 : fail(failure, ENXIO, "can't sample %s: none of the chosen CPUs counts it",
                        choice->setup.event);
}

static bool interrupts_here(struct perf_event_attr attr)
{
    size_t size = 2 * sysconf(_SC_PAGESIZE);

    attr.disabled = attr.freq = attr.exclude_user = false;
    attr.sample_period = TRIAL_PERIOD;
    int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    volatile struct perf_event_mmap_page *ring =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    uint64_t end = duration_now(CLOCK_THREAD_CPUTIME_ID) + TRIAL_NS;
    bool sampled = ring == MAP_FAILED; /* which proves nothing against it */

    while (!sampled && duration_now(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < TRIAL_PERIOD && !sampled; i++)
            sampled = ring->data_head;
    if (ring != MAP_FAILED)
        munmap((void *)ring, size);
    if (fd >= 0)
        close(fd);
    return sampled;
}

static double rate_here(struct perf_event_attr attr)
{
    struct event_reading reading = {0};

    attr.disabled = attr.freq = attr.exclude_user = false;
    attr.sample_period = 0;
    int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    uint64_t end = duration_now(CLOCK_THREAD_CPUTIME_ID) + RATE_NS;

    while (fd >= 0 && duration_now(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < TRIAL_PERIOD; i++)
            continue;
    bool was_read = read(fd, &reading, sizeof(reading)) > 0 && reading.running_ns;

    file_close(fd);
    return was_read ? (double)reading.count * NS_PER_S / (double)reading.running_ns : 0;
}

/* Moves this thread to that kind of core. False if its cpuset forbids that. */
static bool visit(const struct event_choice_kind *kind, struct cpuset *home)
{
    *home = (struct cpuset){0};
    return !sched_getaffinity(0, sizeof(*home), (cpu_set_t *)home) &&
           !sched_setaffinity(0, sizeof(kind->cpus), (const cpu_set_t *)&kind->cpus);
}

/* A kind of core that is out of reach is given the benefit of the doubt. */
static bool interrupts_on(const struct event_choice_kind *kind)
{
    struct cpuset home;

    if (!visit(kind, &home))
        return true;
    bool sampled = interrupts_here(kind->attrs[0]);

    sched_setaffinity(0, sizeof(home), (cpu_set_t *)&home);
    return sampled;
}

double event_trial_rate(const struct event_choice *choice, const struct event_choice_kind *kind)
{
    struct cpuset home;

    if (!choice->hybrid || !visit(kind, &home))
        return rate_here(kind->attrs[0]);
    double rate = rate_here(kind->attrs[0]);

    sched_setaffinity(0, sizeof(home), (cpu_set_t *)&home);
    return rate;
}

bool event_trial_interrupts(const struct event_choice *choice, const struct cpuset *cpus)
{
    if (!choice->hybrid)
        return interrupts_here(choice->kinds[0].attrs[0]);
    for (size_t k = 0; k < choice->kind_count; k++)
        if (first_cpu(&choice->kinds[k], cpus) >= 0 && !interrupts_on(&choice->kinds[k]))
            return false;
    return true;
}

struct event_trial_room event_trial_room_hold(const struct event_choice *choice,
                                              const struct cpuset *cpus, const char *procfs)
{
    struct event_trial_room room = {0};
    struct failure ignored; /* it comes again when sampling starts */

    for (size_t k = 0; k < choice->kind_count; k++) {
        int cpu = first_cpu(&choice->kinds[k], cpus);

        for (size_t i = 0; cpu >= 0 && i <= choice->setup.other_count; i++) {
            struct perf_event_attr attr = choice->kinds[k].attrs[i];

            if (attr.type == PERF_TYPE_SOFTWARE)
                continue;
            attr.disabled = false;
            int fd = plan_open_event(&attr, cpu, -1, procfs, &ignored);

            if (fd >= 0)
                room.fds[room.count++] = fd;
        }
    }
    return room;
}

void event_trial_room_release(struct event_trial_room *room)
{
    while (room->count)
        close(room->fds[--room->count]);
}
