#include "doctor/verify/job.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "doctor/verify/loops.h"

#define REST_US 1000

struct worker {
    struct crew *crew;
    size_t index;
    pthread_t thread;
    pid_t tid;
    clockid_t clock;
    sem_t turn;
};

struct crew {
    const struct job *job;
    struct worker workers[JOB_MAX_TASKS];
    size_t started;
    sem_t ready, leave;
    int finished; /* an eventfd, so that the collector can be served meanwhile */
    bool cancelled;
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore))
        continue;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct crew *crew = worker->crew;
    const struct job *job = crew->job;
    size_t next = (worker->index + 1) % job->task_count;

    worker->tid = gettid();
    sem_post(&crew->ready);
    for (uint64_t turn = 0; turn < job->turns; turn++) {
        await(&worker->turn);
        if (crew->cancelled)
            return NULL;
        verify_loops_run(job->loop, job->steps[worker->index]);
        sem_post(&crew->workers[next].turn);
    }
    if (!next)
        eventfd_write(crew->finished, 1);
    await(&crew->leave);
    return NULL;
}

static int start_worker(struct crew *crew, struct failure *failure)
{
    struct worker *worker = &crew->workers[crew->started];
    struct cpuset only = {0};
    pthread_attr_t attributes;

    *worker = (struct worker){.crew = crew, .index = crew->started};
    sem_init(&worker->turn, 0, 0);
    cpuset_add(&only, crew->job->cpu);
    pthread_attr_init(&attributes);

    int error = pthread_attr_setaffinity_np(&attributes, sizeof(only), (cpu_set_t *)&only)
                    ?: pthread_create(&worker->thread, &attributes, work, worker);
    pthread_attr_destroy(&attributes);
    if (error)
        return fail(failure, error, "can't start a thread on CPU %d: %s", crew->job->cpu,
                    strerror(error));
    crew->started++;
    pthread_getcpuclockid(worker->thread, &worker->clock);
    await(&crew->ready);
    return 0;
}

static void dismiss(struct crew *crew)
{
    crew->cancelled = true;
    for (size_t i = 0; i < crew->started; i++) {
        sem_post(&crew->workers[i].turn);
        sem_post(&crew->leave);
    }
    for (size_t i = 0; i < crew->started; i++)
        pthread_join(crew->workers[i].thread, NULL);
    close(crew->finished);
}

static void await_finish(const struct crew *crew, struct source *source)
{
    struct pollfd fds[] = {{crew->finished, POLLIN, 0}, {source ? source->fd : -1, POLLIN, 0}};

    while (!fds[0].revents)
        if (poll(fds, ARRAY_SIZE(fds), -1) > 0 && source && fds[1].revents)
            source->ops->service(source);
}

/* One that waits for a CPU has a clock that stands still too. */
static bool is_runnable(const struct worker *worker)
{
    char *status = file_read("/proc/self/task/%d/status", worker->tid);
    bool runnable = status && strstr(status, "\nState:\tR");

    free(status);
    return runnable;
}

/* A worker says that it is ready, or done, before it sleeps. The two ways of counting begin and end
 * at different moments, so both wait until it has stopped running. */
static void await_rest(const struct crew *crew)
{
    for (size_t i = 0; i < crew->started; i++) {
        uint64_t ran_ns;

        do {
            ran_ns = duration_now(crew->workers[i].clock);
            usleep(REST_US);
        } while (is_runnable(&crew->workers[i]) || duration_now(crew->workers[i].clock) != ran_ns);
    }
}

static int snapshot_at_rest(const struct crew *crew, struct self_test *run)
{
    await_rest(crew);
    return run->source ? self_test_snapshot(run) : 0;
}

static struct row *sum_rows(const struct snapshot *snapshot, pid_t tid)
{
    struct row *sum = row_new(snapshot->layout, ROW_TASK);

    for (size_t i = 0; i < snapshot->row_count; i++)
        if (snapshot->rows[i]->who.tid == tid)
            row_add(sum, snapshot->rows[i], snapshot->layout);
    return sum;
}

static int count_crew(struct crew *crew, struct self_test *run, struct job_task *results)
{
    const struct job *job = crew->job;
    struct plain_counters plain[JOB_MAX_TASKS];
    size_t count = crew->started;
    int error = snapshot_at_rest(crew, run);

    if (error)
        return error;
    for (size_t i = 0; i < count; i++)
        plain[i] =
            verify_plain_open(crew->workers[i].tid, crew->workers[i].clock, job->cpu, job->plain);
    sem_post(&crew->workers[0].turn);
    await_finish(crew, run->source);
    error = snapshot_at_rest(crew, run);
    for (size_t i = 0; i < count; i++) {
        results[i].plain = verify_plain_finish(&plain[i]);
        results[i].row =
            run->source && !error ? sum_rows(run->snapshot, crew->workers[i].tid) : NULL;
    }
    return error;
}

int verify_job_run(const struct job *job, struct self_test *run, struct job_task *results)
{
    struct crew crew = {.job = job, .finished = eventfd(0, EFD_CLOEXEC)};
    int error = 0;

    if (crew.finished < 0)
        return fail(&run->failure, errno, "can't make an eventfd: %s", strerror(errno));
    sem_init(&crew.ready, 0, 0);
    sem_init(&crew.leave, 0, 0);
    while (!error && crew.started < job->task_count)
        error = start_worker(&crew, &run->failure);
    if (!error)
        error = count_crew(&crew, run, results);
    dismiss(&crew);
    return error;
}
