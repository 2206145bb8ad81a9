#include "collect/live.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "collect/cgroup/container.h"
#include "collect/count/counting.h"
#include "collect/count/setup.h"
#include "collect/cpu_use.h"
#include "collect/neighbours.h"
#include "collect/processes.h"
#include "collect/regions/regions.h"
#include "collect/sample/sampler.h"

struct detail {
    struct live_options options;
    pid_t pid;
};

struct live {
    struct source source;
    const struct live_options *options;
    struct detail *detail; /* holds `options`, in a source that another has opened */
    struct layout *layout;
    struct containers *containers;
    struct counting *counting;
    struct processes *processes;
    struct cpu_use *cpu_use;
    struct sampler *sampler;
    struct neighbours_watch *neighbours;
    struct regions *regions;
    uint64_t loader_cpu_ns; /* as of the last interval */
    bool next_ends_run;
};

static struct live *live_of(struct source *source)
{
    return (struct live *)source;
}

static void fill_loader_cost(struct live *live, struct cost *cost)
{
    uint64_t cpu_ns = duration_now(CLOCK_PROCESS_CPUTIME_ID);
    char *sizes = file_read("/proc/self/statm");
    const char *resident_pages = sizes ? strchr(sizes, ' ') : NULL;

    cost->loader_cpu_ns = cpu_ns - live->loader_cpu_ns;
    live->loader_cpu_ns = cpu_ns;
    if (resident_pages)
        cost->resident_bytes = strtoull(resident_pages, NULL, 10) * getpagesize();
    free(sizes);
}

static void identify_containers(struct live *live, struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->row_count; i++)
        containers_identify(live->containers, snapshot, &snapshot->rows[i]->who);
}

static int live_next(struct source *source, struct snapshot **out, struct failure *failure)
{
    struct live *live = live_of(source);
    struct snapshot *snapshot = snapshot_new(live->layout);

    if (live->regions)
        regions_end_interval(live->regions);
    int error = counting_collect(live->counting, live->next_ends_run, snapshot, failure);

    live->next_ends_run = false;
    if (!error && live->regions)
        error = regions_collect(live->regions, snapshot, failure);
    if (!error && live->options->keys & KEY_CONTAINER) {
        identify_containers(live, snapshot);
        for (size_t i = 0; i < live->layout->region_count; i++)
            identify_containers(live, snapshot->regions[i]);
        containers_prune(live->containers);
    }
    if (!error)
        processes_describe(live->processes, snapshot);
    if (!error && live->cpu_use)
        cpu_use_collect(live->cpu_use, snapshot);
    if (!error && live->sampler)
        error = sampler_collect(live->sampler, snapshot, failure);
    if (!error && live->neighbours)
        error = neighbours_watch_collect(live->neighbours, snapshot, failure);
    if (error) {
        snapshot_free(snapshot);
        return error;
    }
    fill_loader_cost(live, &snapshot->cost);
    *out = snapshot;
    return 1;
}

static void live_service(struct source *source)
{
    struct live *live = live_of(source);
    struct epoll_event ready[2];

    /* The wake-ups are taken first, so that one which comes meanwhile isn't lost. */
    epoll_wait(source->fd, ready, ARRAY_SIZE(ready), 0);
    counting_service(live->counting);
    if (live->sampler)
        sampler_service(live->sampler);
}

static bool live_target_ended(struct source *source)
{
    return counting_target_ended(live_of(source)->counting);
}

static bool live_find_process(struct source *source, int pid, struct snapshot *snapshot,
                              struct identity *who)
{
    return processes_find(live_of(source)->processes, pid, snapshot, who);
}

static int poll_on(struct live *live, int fd, struct failure *failure)
{
    if (epoll_ctl(live->source.fd, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
        return fail(failure, errno, "can't wait for the kernel's records: %s", strerror(errno));
    return 0;
}

static void live_stop_sampling(struct source *source)
{
    struct live *live = live_of(source);

    if (!live->sampler)
        return;
    epoll_ctl(source->fd, EPOLL_CTL_DEL, sampler_fd(live->sampler), NULL);
    sampler_close(live->sampler);
    live->sampler = NULL;
}

static int live_start_sampling(struct source *source, const struct sampling_request *request,
                               struct failure *failure)
{
    struct live *live = live_of(source);

    live_stop_sampling(source);

    int error = sampler_open(&live->sampler, live->counting, live->options, request, failure);

    if (!error && (error = poll_on(live, sampler_fd(live->sampler), failure)))
        live_stop_sampling(source);
    return error;
}

static void live_stop_neighbours(struct source *source)
{
    struct live *live = live_of(source);

    neighbours_watch_close(live->neighbours);
    live->neighbours = NULL;
}

static int live_start_neighbours(struct source *source, int pid, struct failure *failure)
{
    struct live *live = live_of(source);

    live_stop_neighbours(source);
    return neighbours_watch_open(&live->neighbours, live->counting, live->options, pid, failure);
}

static void live_lend_counters(struct source *source, bool lent)
{
    counting_lend_counters(live_of(source)->counting, lent);
}

static int live_open_detail(struct source *source, struct source **out, int pid, const char *part,
                            struct failure *failure)
{
    struct detail *detail = memory_new(1, sizeof(*detail));
    struct live_options *options = &detail->options;

    *options = *live_of(source)->options;
    options->events = NULL;
    options->metrics = NULL;
    options->off_cpu = false;
    options->extras = 0;
    options->watches_cpus = false;
    options->topdown_level = BUILT_IN_LEVELS;
    options->topdown_part = part;
    detail->pid = pid ?: options->target.command_pid;
    if (detail->pid)
        options->target = (struct target){.pids = &detail->pid,
                                          .pid_count = 1,
                                          .no_inherit = pid || options->target.no_inherit,
                                          .some_cpus = options->target.some_cpus,
                                          .cpus = options->target.cpus};
    int error = live_open(out, options, failure);

    options->topdown_part = NULL; /* the caller's, and needed only for the plan */
    if (error)
        free(detail);
    else
        live_of(*out)->detail = detail;
    return error;
}

static void live_close(struct source *source)
{
    struct live *live = live_of(source);

    live_stop_neighbours(source);
    live_stop_sampling(source);
    regions_close(live->regions);
    processes_free(live->processes);
    cpu_use_free(live->cpu_use);
    counting_close(live->counting);
    containers_free(live->containers);
    layout_free(live->layout);
    file_close(source->fd);
    free(live->detail);
    free(live);
}

static const struct source_ops live_ops = {
    .next = live_next,
    .service = live_service,
    .target_ended = live_target_ended,
    .find_process = live_find_process,
    .start_sampling = live_start_sampling,
    .stop_sampling = live_stop_sampling,
    .start_neighbours = live_start_neighbours,
    .stop_neighbours = live_stop_neighbours,
    .lend_counters = live_lend_counters,
    .open_detail = live_open_detail,
    .close = live_close,
};

static char *describe_ids(const char *one, const char *many, const pid_t *ids, size_t count)
{
    return count == 1 ? memory_printf("%s %d", one, ids[0]) : memory_printf("%zu %s", count, many);
}

static char *describe_target(const struct target *target, bool nested_namespace)
{
    if (target->user)
        return memory_printf("user %s", target->user);
    if (target->pid_count)
        return describe_ids("process", "processes", target->pids, target->pid_count);
    if (target->tid_count)
        return describe_ids("thread", "threads", target->tids, target->tid_count);
    if (target->container)
        return memory_printf("container %s", target->container);
    if (target->cgroup)
        return memory_printf("cgroup %s", target->cgroup);
    if (target->command_pid)
        return memory_printf("command %s", target->command_name);
    if (nested_namespace)
        return memory_strdup("this PID namespace");
    return memory_strdup(target->some_cpus ? "the chosen CPUs" : "the machine");
}

/* Setting the probes is slow, so the first interval starts again afterwards. */
static int open_regions(struct live *live, const char *cgroup, struct failure *failure)
{
    struct snapshot *dropped = NULL;
    int result =
        regions_open(&live->regions, live->counting, live->options, cgroup, live->layout, failure)
            ?: live_next(&live->source, &dropped, failure);

    snapshot_free(dropped);
    return result < 0 ? result : 0;
}

int live_open(struct source **source, const struct live_options *options, struct failure *failure)
{
    const struct target *target = &options->target;
    struct live *live = memory_new(1, sizeof(*live));
    char *container_cgroup = NULL;
    int error = 0;

    live->options = options;
    live->layout = layout_new();
    live->containers = containers_new(options);
    live->source = (struct source){.ops = &live_ops,
                                   .layout = live->layout,
                                   .keys = options->keys,
                                   .fd = epoll_create1(EPOLL_CLOEXEC)};
    if (target->container)
        error = containers_find(live->containers, target->container, &container_cgroup, failure);
    const char *cgroup = container_cgroup ? container_cgroup : target->cgroup;

    if (!error)
        error = counting_open(&live->counting, options, cgroup, live->layout, failure);
    live->processes = processes_new(options, live->counting);
    live->cpu_use = options->watches_cpus ? cpu_use_new(options->procfs) : NULL;
    if (!error && options->region_count)
        error = open_regions(live, cgroup, failure);
    if (!error)
        error = poll_on(live, counting_fd(live->counting), failure);
    free(container_cgroup);
    if (error) {
        live_close(&live->source);
        return error;
    }
    live->layout->target = describe_target(target, setup_in_nested_namespace());
    live->layout->target_is_command = target->command_pid;
    live->loader_cpu_ns = duration_now(CLOCK_PROCESS_CPUTIME_ID);
    *source = &live->source;
    return 0;
}

void live_await_exec(struct source *source, pid_t pid)
{
    counting_await_exec(live_of(source)->counting, pid);
}

void live_end_run(struct source *source)
{
    live_of(source)->next_ends_run = true;
}
