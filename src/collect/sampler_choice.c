#include "collect/sampler_choice.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"
#include "pmu/sampling.h"

#define BRS_DEFAULT_PERIOD 500009 /* taken branches */
#define TRIAL_PERIOD 100000
#define TRIAL_NS (20 * NS_PER_MS)
#define INTEL_BRANCHES_CODE 0x00c4

#define NEEDS_FOR_BRANCHES                                                                     \
    "that needs a hardware event on a CPU with Intel LBR, AMD BRS or LbrExtV2, POWER BHRB or " \
    "Arm BRBE, which most virtual machines hide"

static uint64_t max_frequency(const char *procfs)
{
    char *text = file_read("%s/sys/kernel/perf_event_max_sample_rate", procfs);
    uint64_t limit;
    bool known = text && text_to_number(text, UINT64_MAX, &limit);

    free(text);
    return known ? limit : UINT64_MAX;
}

static int choose_rate(struct profile_setup *setup, const struct sampling_request *request,
                       const char *procfs, struct failure *failure)
{
    uint64_t limit = max_frequency(procfs);

    if (request->frequency > limit)
        return fail_usage(failure,
                          "-F %" PRIu64 " is above kernel.perf_event_max_sample_rate, which is "
                          "%" PRIu64 ": lower the one or raise the other",
                          request->frequency, limit);
    setup->period = request->period;
    setup->frequency = request->frequency;
    if (!setup->period && !setup->frequency)
        setup->frequency = limit < SAMPLER_DEFAULT_HZ ? limit : SAMPLER_DEFAULT_HZ;
    return 0;
}

static int use_brs(struct sampling_event *event, struct profile_setup *setup,
                   const struct sampling_request *request, struct failure *failure)
{
    if (request->frequency)
        return fail_usage(failure, "this CPU records branches (BRS) only at a fixed period: give "
                                   "-c rather than -F");
    snprintf(event->name, sizeof(event->name), "branch-brs");
    event->kinds[0].attr = event->kinds[0].brs_attr;
    setup->frequency = 0;
    setup->period = request->period ? request->period : BRS_DEFAULT_PERIOD;
    return 0;
}

static int check_event(const struct sampling_event *event, const struct perf_event_attr *attr,
                       const struct profile_setup *setup, struct failure *failure)
{
    bool in_hardware = attr->type == PERF_TYPE_RAW || attr->type >= PERF_TYPE_MAX;

    if (attr->type == PERF_TYPE_TRACEPOINT)
        return fail_usage(failure,
                          "can't sample %s: Linux runs no sampling program on a tracepoint. Count "
                          "it with -e instead",
                          event->name);
    if (setup->period == 1 &&
        (event->counts_branches || (in_hardware && (attr->config & 0xffff) == INTEL_BRANCHES_CODE)))
        return fail_usage(
            failure,
            "can't sample %s with a period of 1: on Intel CPUs that selects the "
            "Branch Trace Store (BTS), whose records never reach a BPF program. Use a "
            "longer period, with -b for branch records",
            event->name);
    return 0;
}

static struct perf_event_attr sampling_attr(struct perf_event_attr attr,
                                            const struct profile_setup *setup)
{
    attr.disabled = true;
    attr.freq = !setup->period;
    attr.sample_period = setup->period ? setup->period : setup->frequency;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    /* It shares a ring with the records of mmap, and so has to share their clock. */
    attr.use_clockid = true;
    attr.clockid = CLOCK_MONOTONIC;
    /* Or the kernel refuses a program that walks stacks. */
    if (setup->stacks && attr.precise_ip)
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (setup->branches) {
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY; /* POWER takes no second bit */
    }
    return attr;
}

const struct perf_event_attr *sampler_choice_attr(const struct sampler_choice *choice, int cpu)
{
    for (size_t k = 0; k < choice->kind_count; k++)
        if (cpuset_has(&choice->kinds[k].cpus, cpu))
            return &choice->kinds[k].attr;
    return NULL;
}

static int explain_refusal(const struct profile_setup *setup, int error, struct failure *failure)
{
    if (error != ENOENT && error != EOPNOTSUPP && error != EINVAL)
        return -error;
    if (setup->branches)
        return fail(failure, error, "can't record branches with %s here: " NEEDS_FOR_BRANCHES,
                    setup->event);
    return fail(failure, error, "can't sample %s: %s. --sample cpu-clock works everywhere",
                setup->event,
                error == ENOENT ? "this machine doesn't count it"
                                : "its counter can't interrupt, or not with these settings");
}

/* A pinned event that got no counter reads as empty. */
static bool gets_counter(int fd)
{
    uint64_t values[2];

    return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0 && read(fd, values, sizeof(values)) > 0;
}

static int try_open(const struct sampler_choice *choice, const struct cpuset *cpus,
                    const char *procfs, struct failure *failure)
{
    int cpu = cpuset_next(cpus, 0);

    while (cpu >= 0 && !sampler_choice_attr(choice, cpu))
        cpu = cpuset_next(cpus, cpu + 1);
    if (cpu < 0)
        return fail(failure, ENOENT, "can't sample %s: none of the chosen CPUs counts it",
                    choice->setup.event);
    int fd = plan_open_event(sampler_choice_attr(choice, cpu), cpu, -1, procfs, failure);

    if (fd < 0)
        return explain_refusal(&choice->setup, -fd, failure);
    bool runs = gets_counter(fd);

    close(fd);
    return runs ? 0
                : fail(failure, EBUSY,
                       "can't sample %s: no counter is free. Count less, as with --td-level 0, or "
                       "stop other profilers",
                       choice->setup.event);
}

static int choose_event(struct sampler_choice *choice, const char *name,
                        const struct sampling_request *request, const struct live_options *options,
                        const struct cpuset *cpus, struct failure *failure)
{
    struct plan_request paths = {.sysfs = options->sysfs,
                                 .procfs = options->procfs,
                                 .cpus = cpus,
                                 .user_only = options->user_only,
                                 .kernel_only = options->kernel_only};
    struct profile_setup *setup = &choice->setup;
    struct sampling_event event;

    *choice = (struct sampler_choice){
        .setup = {.stacks = request->stacks, .branches = request->branches}};
    int error = choose_rate(setup, request, options->procfs, failure);

    if (!error)
        error = sampling_event_resolve(&event, name, &paths, failure);
    if (!error && request->branches && !request->event && event.kinds[0].has_brs)
        error = use_brs(&event, setup, request, failure);
    if (error)
        return error;
    snprintf(setup->event, sizeof(setup->event), "%s", event.name);
    for (const struct sampling_kind *kind = event.kinds; kind < event.kinds + event.kind_count;
         kind++) {
        if (!kind->has_event)
            continue;
        if ((error = check_event(&event, &kind->attr, setup, failure)))
            return error;
        struct perf_event_attr attr = sampling_attr(kind->attr, setup);

        /* The default takes turns with the counted events, or gives way to cpu-clock. */
        attr.pinned = request->event || request->branches;
        choice->no_user = kind->attr.exclude_user;
        choice->no_kernel = kind->attr.exclude_kernel;
        choice->kinds[choice->kind_count].cpus = kind->cpus;
        choice->kinds[choice->kind_count++].attr = attr;
    }
    return try_open(choice, cpus, options->procfs, failure);
}

/* An event can open and yet never give a sample: a virtual PMU may raise no interrupt, and a small
 * one may have no counter left. So this thread samples itself until it gets one. */
static bool gives_samples(struct perf_event_attr attr)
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

int sampler_choose(struct sampler_choice *choice, const struct sampling_request *request,
                   const struct live_options *options, const struct cpuset *cpus,
                   struct failure *failure)
{
    if (request->event)
        return choose_event(choice, request->event, request, options, cpus, failure);
    int error = choose_event(choice, "cycles", request, options, cpus, failure);

    if (request->branches && error == -ENOENT)
        return fail(failure, ENOENT, "can't record branches here: " NEEDS_FOR_BRANCHES);
    /* With several kinds of core, the trial might run on one that its event doesn't count. */
    if (request->branches ||
        (!error && (choice->kind_count > 1 || gives_samples(choice->kinds[0].attr))))
        return error;
    return choose_event(choice, "cpu-clock", request, options, cpus, failure);
}

struct sampler_room sampler_room_hold(const struct sampling_request *request,
                                      const struct live_options *options, const struct cpuset *cpus)
{
    struct sampler_room room = {0};
    struct sampler_choice choice;
    struct failure ignored; /* it comes again when sampling starts */

    if (!request || !(request->event || request->branches) ||
        sampler_choose(&choice, request, options, cpus, &ignored))
        return room;
    for (size_t k = 0; k < choice.kind_count; k++) {
        struct perf_event_attr attr = choice.kinds[k].attr;

        cpuset_intersect(&choice.kinds[k].cpus, cpus);
        int cpu = cpuset_next(&choice.kinds[k].cpus, 0);

        attr.disabled = false;
        int fd = cpu < 0 ? -1 : plan_open_event(&attr, cpu, -1, options->procfs, &ignored);

        if (fd >= 0)
            room.fds[room.count++] = fd;
        room.holds_counter |= fd >= 0 && attr.type != PERF_TYPE_SOFTWARE;
    }
    return room;
}

void sampler_room_release(struct sampler_room *room)
{
    while (room->count)
        close(room->fds[--room->count]);
}
