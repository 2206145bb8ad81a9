#include "collect/sample/event_choice.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
#define USUAL_WIDTH 6             /* slots in a cycle */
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
            return choice->kinds[k].attrs;
    return NULL;
}

static int explain_refusal(const struct event_choice *choice, int error, struct failure *failure)
{
    const struct profile_setup *setup = &choice->setup;

    if (error != ENOENT && error != EOPNOTSUPP && error != EINVAL)
        return -error;
    if (setup->other_count)
        return fail(failure, error,
                    "can't sample those events: one isn't counted here, or can't interrupt with "
                    "these settings; 'bpfpmu record --sample EVENT' tries one by itself");
    if (choice->precise && choice->kinds[0].attrs[0].type != PERF_TYPE_SOFTWARE)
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

static struct plan_request paths_of(const struct event_need *need)
{
    const struct live_options *options = need->options;

    return (struct plan_request){.sysfs = options->sysfs,
                                 .procfs = options->procfs,
                                 .event_lists = options->event_lists,
                                 .cpus = need->cpus,
                                 .user_only = options->user_only,
                                 .kernel_only = options->kernel_only};
}

static bool is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CPU_CLOCK;
}

/* A kind of core is sampled only if it has all the events, or their counts wouldn't go together.
 * `rate` is as asked for. */
static int add_kind(struct event_choice *choice, const struct sampling_event *events, size_t kind,
                    const struct profile_setup *rate, const struct event_need *need,
                    struct failure *failure)
{
    struct event_choice_kind *added = &choice->kinds[choice->kind_count];

    for (size_t i = 0; i <= choice->setup.other_count; i++) {
        const struct perf_event_attr *attr = &events[i].kinds[kind].attr;
        struct profile_setup own = *rate;

        if (!events[i].kinds[kind].has_event)
            return 0;
        int error = check_event(&events[i], attr, rate, failure);

        if (error)
            return error;
        if (is_clock(attr))
            keep_within_timer(&own, need->options->procfs);
        if (choice->setup.other_count && own.period != rate->period)
            return fail_usage(failure,
                              "-c %" PRIu64
                              " is in nanoseconds for %s, which needs at least %" PRIu64
                              "; give that, or -F",
                              rate->period, events[i].name, own.period);
        own.branches &= i == 0;
        added->attrs[i] = sampling_attr(*attr, &own, need->request->branch_filter);
        added->attrs[i].aux_watermark = i;
        choice->no_user &= attr->exclude_user;
        choice->no_kernel &= attr->exclude_kernel;
        choice->precise |= attr->precise_ip > 0;
    }
    added->cpus = events->kinds[kind].cpus;
    choice->kind_count++;
    return 0;
}

static int describe_events(struct event_choice *choice, const char *names,
                           const struct event_need *need, struct failure *failure)
{
    const struct sampling_request *request = need->request;
    struct plan_request paths = paths_of(need);
    struct profile_setup *setup = &choice->setup;
    struct sampling_event events[PROFILE_MAX_EVENTS];
    size_t count = ARRAY_SIZE(events);

    *choice = (struct event_choice){.no_user = true, .no_kernel = true};
    setup->stacks = request->stacks;
    setup->branches = request->branches;
    setup->some_branches =
        request->branch_filter && !(request->branch_filter & PERF_SAMPLE_BRANCH_ANY);
    int error = choose_rate(setup, request, paths.procfs, failure)
                    ?: sampling_events_resolve(events, &count, names, &paths, failure);

    if (!error && request->branches && !request->event && events->kinds[0].has_brs)
        error = use_brs(events, setup, request, failure);
    if (error)
        return error;
    setup->other_count = count - 1;
    for (size_t i = 0; i < count; i++)
        memcpy(i ? setup->others[i - 1] : setup->event, events[i].name, PROFILE_EVENT_SIZE);
    choice->hybrid = events->kind_count > 1;
    for (size_t k = 0; !error && k < events->kind_count; k++)
        error = add_kind(choice, events, k, setup, need, failure);
    if (is_clock(&events->kinds[0].attr))
        keep_within_timer(setup, paths.procfs);
    return error;
}

const char *event_choice_candidate(const struct sampling_request *request, size_t rank)
{
    /* On Intel CPUs ref-cycles has a counter of its own, which nothing else can use. */
    static const char *const defaults[] = {"cycles", "ref-cycles"};

    if (request->event)
        return rank ? NULL : request->event;
    return rank < ARRAY_SIZE(defaults) ? defaults[rank] : NULL;
}

static int try_events(struct event_choice *choice, const char *name, const struct event_need *need,
                      struct failure *failure)
{
    int error = describe_events(choice, name, need, failure);

    if (error)
        return error;
    error = event_trial_fit(choice, need->plan, need->cpus, need->options->procfs, failure);
    if (error)
        return explain_refusal(choice, -error, failure);
    /* A named event may simply be rare, and branch records have nothing to fall back on. */
    if (need->request->event || need->request->branches ||
        choice->kinds[0].attrs[0].type == PERF_TYPE_SOFTWARE ||
        event_trial_interrupts(choice, need->cpus))
        return 0;
    return fail(failure, ETIME, "can't sample %s: its counter never interrupts", name);
}

static uint64_t next_prime(uint64_t number)
{
    for (uint64_t divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) {
            number++;
            divisor = 1;
        }
    }
    return number;
}

/* To keep a frequency, the kernel adjusts the period at each sample. That locks on to a loop, and
 * draws every event's samples towards where the time goes, which is the blur that sampling each
 * event is meant to avoid. So the periods are fixed, from the rate of the cycles. */
static void fix_periods(struct event_choice *choice, struct event_choice_kind *kind)
{
    double cycles = event_trial_rate(choice, kind) / (double)choice->setup.frequency;
    double half_the_slots = cycles * (choice->setup.topdown.width ?: USUAL_WIDTH) / 2;

    for (size_t i = 0; cycles >= 1 && i <= choice->setup.other_count; i++) {
        /* Cycles and instructions come first. Equal periods would overflow together. */
        double period = (i < 2 ? cycles : half_the_slots) * (1 + (double)i / 100);

        kind->attrs[i].freq = false;
        kind->attrs[i].sample_period = next_prime((uint64_t)period);
    }
}

/* The failure to report is the last method's, as that needs the fewest counters. */
static int try_topdown(struct event_choice *choice, const struct event_need *need,
                       struct failure *failure)
{
    struct plan_request paths = paths_of(need);
    struct topdown_setup method;
    struct failure no_more;
    char *events;
    int error = 0;

    for (size_t rank = 0;; rank++) {
        int none =
            sampled_topdown_candidate(&events, &method, rank, &paths, rank ? &no_more : failure);

        if (none)
            return error ?: none;
        error = try_events(choice, events, need, failure);
        choice->setup.topdown = method;
        free(events);
        if (error)
            continue;
        for (size_t k = 0; choice->setup.frequency && k < choice->kind_count; k++)
            fix_periods(choice, &choice->kinds[k]);
        return 0;
    }
}

int event_choice_try(struct event_choice *choice, const char *name, const struct event_need *need,
                     struct failure *failure)
{
    return text_is_word(name, SAMPLING_TOPDOWN) ? try_topdown(choice, need, failure)
                                                : try_events(choice, name, need, failure);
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
