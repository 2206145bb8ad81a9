#include "doctor/self_test.h"

#include <sched.h>
#include <unistd.h>

#include "base/duration.h"

/* Long enough for every rotating group to get turns, and for counts to be judged plausible. */
#define BUSY_NS (60 * NS_PER_MS)

int self_test_open(struct self_test *run, const struct live_options *given, const char *events,
                   int topdown_level)
{
    *run = (struct self_test){.self = getpid()};
    run->options = (struct live_options){
        .target = {.pids = &run->self, .pid_count = 1},
        .events = events,
        .topdown_level = topdown_level,
        .user_only = given->user_only,
        .keys = KEY_THREAD,
        .max_tasks = given->max_tasks,
        .sysfs = given->sysfs,
        .procfs = given->procfs,
        .btf = given->btf,
        .log = given->log,
    };
    return live_open(&run->source, &run->options, &run->failure);
}

static void keep_busy(void)
{
    uint64_t end = duration_now(CLOCK_THREAD_CPUTIME_ID) + BUSY_NS;

    while (duration_now(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

int self_test_snapshot(struct self_test *run)
{
    snapshot_free(run->snapshot);
    run->snapshot = NULL;

    int result = run->source->ops->next(run->source, &run->snapshot, &run->failure);
    return result < 0 ? result : 0;
}

static int measure_busy(struct self_test *run, const struct sampling_request *sampling)
{
    struct source *source = run->source;
    int error = self_test_snapshot(run);

    if (!error && sampling)
        error = source->ops->start_sampling(source, sampling, &run->failure);
    if (error)
        return error;
    keep_busy();
    error = self_test_snapshot(run);
    if (sampling)
        source->ops->stop_sampling(source);
    return error;
}

int self_test_exercise(struct self_test *run, const struct cpuset *cpus,
                       const struct sampling_request *sampling)
{
    struct cpuset allowed;
    bool restore = cpus && !sched_getaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed);

    if (restore && sched_setaffinity(0, sizeof(*cpus), (const cpu_set_t *)cpus))
        return fail(&run->failure, errno,
                    "this process may not run on that kind of core; run doctor outside its cpuset");

    int error = measure_busy(run, sampling);
    if (restore)
        sched_setaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed);
    return error;
}

void self_test_close(struct self_test *run)
{
    snapshot_free(run->snapshot);
    if (run->source)
        run->source->ops->close(run->source);
    run->snapshot = NULL;
    run->source = NULL;
}
