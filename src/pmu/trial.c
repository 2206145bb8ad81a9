#include "pmu/trial.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "pmu/plan.h"

/* Enough system calls for even a mispredicted branch to be certain. */
#define READS_TO_MOVE 50

struct open_group {
    int fds[TRIAL_MAX_EVENTS];
    size_t count;
};

struct trial trial_on(const struct machine *machine, const struct core *core,
                      const struct cpuset *cpus, struct failure *failure)
{
    struct cpuset candidates = core->cpus;

    cpuset_intersect(&candidates, cpus);
    return (struct trial){
        .machine = machine, .core = core, .cpu = cpuset_next(&candidates, 0), .failure = failure};
}

static enum trial_result judge_error(struct trial *trial, int error, const struct failure *failure)
{
    switch (-error) {
    case EACCES:
    case EPERM:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOSYS:
        trial->error = error;
        *trial->failure = *failure;
        return TRIAL_REFUSED;
    case ENOENT:
    case ENODEV:
        return TRIAL_ABSENT;
    default:
        return error == -EBUSY ? TRIAL_STARVED : TRIAL_REFUSED;
    }
}

static enum trial_result start_group(struct trial *trial, const struct trial_group *group,
                                     struct open_group *open)
{
    struct failure failure;
    uint64_t count;

    for (size_t i = 0; i < group->count; i++) {
        struct perf_event_attr attr = *group->attrs[i];

        attr.pinned = attr.disabled = i == 0;
        /* Idle on a CPU's event, but without it Arm leaves a disabled leader out of its check of
         * the group's size, and one that is too large looks starved by others. */
        attr.enable_on_exec = attr.disabled;
        int fd = plan_open_event(&attr, trial->cpu, i ? open->fds[0] : -1, trial->machine->procfs,
                                 &failure);
        if (fd < 0)
            return judge_error(trial, fd, &failure);
        open->fds[open->count++] = fd;
    }
    /* Enabling schedules the group at once, and a pinned one that got no counters reads as empty.
     */
    if (open->count && (ioctl(open->fds[0], PERF_EVENT_IOC_ENABLE, 0) ||
                        read(open->fds[0], &count, sizeof(count)) != sizeof(count)))
        return TRIAL_STARVED;
    return TRIAL_RUNS;
}

static void close_group(struct open_group *open)
{
    while (open->count)
        close(open->fds[--open->count]);
}

enum trial_result trial_run(struct trial *trial, const struct trial_group *group,
                            const struct trial_group *beside)
{
    struct open_group held = {0}, tried = {0};
    enum trial_result result = trial->error ? TRIAL_REFUSED : TRIAL_RUNS;

    if (result == TRIAL_RUNS && beside)
        result = start_group(trial, beside, &held);
    if (result == TRIAL_RUNS)
        result = start_group(trial, group, &tried);
    close_group(&tried);
    close_group(&held);
    return result;
}

int trial_start(struct trial *trial, const struct perf_event_attr *attr)
{
    struct open_group open = {0};

    if (!trial->error && start_group(trial, &(struct trial_group){{attr}, 1}, &open) == TRIAL_RUNS)
        return open.fds[0];
    close_group(&open);
    return -1;
}

bool trial_moves(int fd)
{
    uint64_t first, count;

    if (read(fd, &first, sizeof(first)) != sizeof(first))
        return false;
    for (int i = 0; i < READS_TO_MOVE; i++)
        if (read(fd, &count, sizeof(count)) == sizeof(count) && count != first)
            return true;
    return false;
}

static struct perf_event_attr without_filter(struct perf_event_attr attr)
{
    attr.exclude_user = attr.exclude_kernel = attr.exclude_hv = 0;
    return attr;
}

bool trial_is_filtered(struct trial *trial, const struct event *event)
{
    struct perf_event_attr attr = without_filter(event->attr);
    int fd = trial->can_find_filters ? trial_start(trial, &attr) : -1;
    bool filtered = fd >= 0 && !trial_moves(fd);

    file_close(fd);
    return filtered;
}

static const struct reason *why_in_reserve(const struct trial *trial)
{
    if (trial->frozen)
        return CAUSE(REASON_OTHER, "the host has frozen some of this virtual machine's counters");
    if (trial->left)
        return CAUSE(REASON_COUNTERS_BUSY, "--leave-counters keeps the other counters free");
    if (trial->left_for_watchdog)
        return CAUSE(REASON_COUNTERS_BUSY, "a counter is kept free for the NMI watchdog");
    return NULL;
}

static bool runs_unfiltered(struct trial *trial, const struct event *event)
{
    struct perf_event_attr attr = without_filter(event->attr);

    return trial_run(trial, &(struct trial_group){{&attr}, 1}, NULL) == TRIAL_RUNS;
}

#define FREE_THE_WATCHDOG "'sysctl kernel.nmi_watchdog=0' frees one"

static const struct reason *why_starved(const struct trial *trial)
{
    bool watchdog = machine_has_nmi_watchdog(trial->machine);

    if (trial->frozen || trial->left)
        return why_in_reserve(trial);
    if (watchdog && trial->beside_sampling)
        return REASON(REASON_COUNTERS_BUSY,
                      "it gets no counter beside the sampled event and the NMI watchdog",
                      FREE_THE_WATCHDOG);
    if (watchdog)
        return REASON(REASON_COUNTERS_BUSY,
                      "it gets no counter, as the NMI watchdog and other programs hold them",
                      FREE_THE_WATCHDOG);
    if (trial->beside_sampling)
        return REASON(REASON_COUNTERS_BUSY, "it gets no counter beside the sampled event",
                      "leave out --sample and -b");
    return REASON(REASON_COUNTERS_BUSY, "it gets no counter, as other programs hold them",
                  "stop the other profilers");
}

const struct reason *trial_vet(struct trial *trial, const struct event *event,
                               const struct event *slots)
{
    const struct reason *unfilterable =
        REASON(REASON_OTHER, "it can't be limited to user or kernel mode here",
               "count it without :u, :k, --all-user or --all-kernel");
    const struct perf_event_attr *attr = &event->attr;
    bool filtered = attr->exclude_user || attr->exclude_kernel;
    struct trial_group group = {0};

    /* The kernel accepts it, and counts the host all the same. */
    if (attr->exclude_host && !event->on_core)
        return REASON(REASON_OTHER, "only the core's counters can be limited to guests",
                      "count it without :G");
    /* The kernel accepts a filter on its clocks, and applies it only to samples. */
    if (attr->type == PERF_TYPE_SOFTWARE)
        return filtered && attr->config <= PERF_COUNT_SW_TASK_CLOCK ? unfilterable : NULL;
    /* Every tracepoint that has an id opens, and closing one takes tens of milliseconds. */
    if (attr->type == PERF_TYPE_TRACEPOINT && !event->on_core)
        return NULL;
    /* The kernel takes such a group, and gives every metric the filter of slots. */
    if (slots && (slots->attr.exclude_user != attr->exclude_user ||
                  slots->attr.exclude_kernel != attr->exclude_kernel))
        return REASON(REASON_OTHER, "it is a share of slots, which is filtered differently",
                      "give both the same :u or :k");
    if (slots)
        group.attrs[group.count++] = &slots->attr;
    group.attrs[group.count++] = attr;

    enum trial_result result = trial_run(trial, &group, NULL);
    if (result == TRIAL_RUNS)
        return NULL;
    if (result == TRIAL_STARVED)
        return why_starved(trial);
    if (filtered && runs_unfiltered(trial, event))
        return unfilterable;
    if (event->meaning == MEANS_SLOTS_METRIC && !slots)
        return REASON(REASON_OTHER, "it opens only beside slots", "add that to -e");
    if (result == TRIAL_REFUSED && (trial->core->has_pmu || !event->on_core))
        return CAUSE(REASON_OTHER, "the kernel refuses the event on this CPU");
    return machine_why_absent(trial->machine, trial->core);
}

const struct reason *trial_why_short(const struct trial *trial, enum trial_result result)
{
    if (result != TRIAL_STARVED)
        return CAUSE(REASON_OTHER, "the CPU has too few counters");
    if (why_in_reserve(trial))
        return why_in_reserve(trial);
    if (machine_has_nmi_watchdog(trial->machine))
        return CAUSE(REASON_COUNTERS_BUSY,
                     "the NMI watchdog holds a counter ('sysctl kernel.nmi_watchdog=0' frees it)");
    return CAUSE(REASON_COUNTERS_BUSY, "too few counters are free");
}
