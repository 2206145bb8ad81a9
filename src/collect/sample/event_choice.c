#include "collect/sample/event_choice.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "collect/sample/event_trial.h"
#include "pmu/sampling_event.h"

#define BRS_DEFAULT_PERIOD 500009 /* taken branches */
#define SHORTEST_TIMER_NS 10000   /* the kernel's clocks sample no more often */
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

    if (request->frequency > limit && request->frequency != SAMPLING_MAX_FREQUENCY)
        return fail_usage(failure,
                          "-F %" PRIu64 " is above kernel.perf_event_max_sample_rate, which is "
                          "%" PRIu64 ": lower the one or raise the other",
                          request->frequency, limit);
    setup->period = request->period;
    setup->frequency = MIN(request->frequency, MIN(limit, NS_PER_S));
    if (!setup->period && !setup->frequency)
        setup->frequency = limit < SAMPLER_DEFAULT_HZ ? limit : SAMPLER_DEFAULT_HZ;
    return 0;
}

/* Asked for more, the kernel takes fewer samples, and still weighs each by the period asked for. */
static void keep_within_timer(struct profile_setup *setup, const char *procfs)
{
    uint64_t fastest = MAX(1, MIN(max_frequency(procfs), NS_PER_S / SHORTEST_TIMER_NS));

    setup->frequency = MIN(setup->frequency, fastest);
    if (setup->period)
        setup->period = MAX(setup->period, (NS_PER_S + fastest - 1) / fastest);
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
                                            const struct profile_setup *setup,
                                            uint64_t branch_filter)
{
    attr.disabled = attr.pinned = true;
    attr.freq = !setup->period;
    attr.sample_period = setup->period ? setup->period : setup->frequency;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    /* It shares a ring with the records of mmap, and so has to share their clock. */
    attr.use_clockid = true;
    attr.clockid = CLOCK_MONOTONIC;
    /* Or Intel's driver gathers precise samples in batches, which go past the program. */
    attr.wakeup_events = attr.precise_ip > 0;
    /* Or the kernel refuses a program that walks stacks. */
    if (setup->stacks && attr.precise_ip)
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (setup->branches) {
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = branch_filter ?: PERF_SAMPLE_BRANCH_ANY; /* POWER takes one bit */
    }
    return attr;
}

const struct perf_event_attr *event_choice_attr(const struct event_choice *choice, int cpu)
{
    for (size_t k = 0; k < choice->kind_count; k++)
        if (cpuset_has(&choice->kinds[k].cpus, cpu))
            return &choice->kinds[k].attr;
    return NULL;
}

static int explain_refusal(const struct event_choice *choice, int error, struct failure *failure)
{
    const struct profile_setup *setup = &choice->setup;

    if (error != ENOENT && error != EOPNOTSUPP && error != EINVAL)
        return -error;
    if (choice->precise && choice->kinds[0].attr.type != PERF_TYPE_SOFTWARE)
        return fail(failure, error,
                    "can't sample %s: this CPU has no precise samples of it%s, or none with these "
                    "settings. Leave out the p",
                    setup->event, setup->branches ? " with branch records" : "");
    if (setup->some_branches && error != ENOENT)
        return fail(failure, error, "can't record only those branches with %s here; try -b",
                    setup->event);
    if (setup->branches)
        return fail_with(failure, error, REASON_OTHER, NEEDS_FOR_BRANCHES,
                         "can't record branches with %s here", setup->event);
    return fail(failure, error, "can't sample %s: %s. --sample cpu-clock works everywhere",
                setup->event,
                error == ENOENT ? "this machine doesn't count it"
                                : "its counter can't interrupt, or not with these settings");
}

static int describe_event(struct event_choice *choice, const char *name,
                          const struct event_need *need, struct failure *failure)
{
    const struct sampling_request *request = need->request;
    const struct live_options *options = need->options;
    struct plan_request paths = {.sysfs = options->sysfs,
                                 .procfs = options->procfs,
                                 .event_lists = options->event_lists,
                                 .cpus = need->cpus,
                                 .user_only = options->user_only,
                                 .kernel_only = options->kernel_only};
    struct profile_setup *setup = &choice->setup;
    struct sampling_event event;

    *choice =
        (struct event_choice){.setup = {.stacks = request->stacks, .branches = request->branches}};
    setup->some_branches =
        request->branch_filter && !(request->branch_filter & PERF_SAMPLE_BRANCH_ANY);
    int error = choose_rate(setup, request, options->procfs, failure);

    if (!error)
        error = sampling_event_resolve(&event, name, &paths, failure);
    if (!error && request->branches && !request->event && event.kinds[0].has_brs)
        error = use_brs(&event, setup, request, failure);
    if (error)
        return error;
    snprintf(setup->event, sizeof(setup->event), "%s", event.name);
    if (event.kinds[0].attr.type == PERF_TYPE_SOFTWARE &&
        event.kinds[0].attr.config == PERF_COUNT_SW_CPU_CLOCK)
        keep_within_timer(setup, options->procfs);
    choice->hybrid = event.kind_count > 1;
    for (const struct sampling_kind *kind = event.kinds; kind < event.kinds + event.kind_count;
         kind++) {
        if (!kind->has_event)
            continue;
        if ((error = check_event(&event, &kind->attr, setup, failure)))
            return error;
        choice->no_user = kind->attr.exclude_user;
        choice->no_kernel = kind->attr.exclude_kernel;
        choice->precise = kind->attr.precise_ip;
        choice->kinds[choice->kind_count++] = (struct event_choice_kind){
            kind->cpus, sampling_attr(kind->attr, setup, request->branch_filter)};
    }
    return 0;
}

const char *event_choice_candidate(const struct sampling_request *request, size_t rank)
{
    /* On Intel CPUs ref-cycles has a counter of its own, which nothing else can use. */
    static const char *const defaults[] = {"cycles", "ref-cycles"};

    if (request->event)
        return rank ? NULL : request->event;
    return rank < ARRAY_SIZE(defaults) ? defaults[rank] : NULL;
}

int event_choice_try(struct event_choice *choice, const char *name, const struct event_need *need,
                     struct failure *failure)
{
    int error = describe_event(choice, name, need, failure);

    if (error)
        return error;
    error = event_trial_fit(choice, need->plan, need->cpus, need->options->procfs, failure);
    if (error)
        return explain_refusal(choice, -error, failure);
    /* A named event may simply be rare, and branch records have nothing to fall back on. */
    if (need->request->event || need->request->branches ||
        choice->kinds[0].attr.type == PERF_TYPE_SOFTWARE ||
        event_trial_interrupts(choice, need->cpus))
        return 0;
    return fail(failure, ETIME, "can't sample %s: its counter never interrupts", name);
}

int event_choice_make(struct event_choice *choice, const struct event_need *need,
                      struct failure *failure)
{
    const struct sampling_request *request = need->request;
    int error = event_choice_try(choice, event_choice_candidate(request, 0), need, failure);
    bool no_counter = error == -EBUSY;
    struct failure ignored; /* the first candidate's is the one to report */
    const char *name;

    for (size_t rank = 1; error && (name = event_choice_candidate(request, rank)); rank++)
        if (!event_choice_try(choice, name, need, &ignored))
            return 0;
    if (!error || request->event)
        return error;
    if (request->branches && error == -ENOENT)
        return fail_with(failure, ENOENT, REASON_OTHER, NEEDS_FOR_BRANCHES,
                         "can't record branches here");
    if (request->branches)
        return error;
    error = event_choice_try(choice, "cpu-clock", need, failure);
    choice->setup.no_counter = no_counter;
    return error;
}
