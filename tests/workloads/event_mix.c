/* Threads that each make chosen numbers of harmless system calls, whose tracepoints stand in for
 * hardware events.
 *
 *   event_mix [-r ROUNDS] [-s PAUSE_MS] [-b BUSY_MS] [-u] NAME[@CPU]:CALL=COUNT[,CALL=COUNT]...
 *
 * With -r 0 the rounds never end. -b adds that much CPU time to each round, without any of the
 * calls. With -u a round's calls are unbroken: no context switch falls among them, so a kernel that
 * hides switches can't take any from their thread. */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CALL(name) #name, SYS_##name
#define CALL_COUNT (sizeof(calls) / sizeof(calls[0]))

/* Neither the C library nor the start of a thread makes any of these. */
static const struct {
    const char *name;
    long number;
} calls[] = {
    {CALL(getppid)},
    {CALL(getpgid)},
    {CALL(getsid)},
    {CALL(getuid)},
    {CALL(geteuid)},
    {CALL(getgid)},
    {CALL(getegid)},
    {CALL(getresuid)},
    {CALL(getresgid)},
    {CALL(getgroups)},
    {CALL(getpriority)},
    {CALL(ioprio_get)},
    {CALL(sched_getparam)},
    {CALL(sched_getscheduler)},
    {CALL(sched_get_priority_max)},
    {CALL(sched_get_priority_min)},
    {CALL(getcpu)},
    {CALL(getitimer)},
    {CALL(getrusage)},
    {CALL(times)},
};

struct mix {
    pthread_t thread;
    const char *name, *cpu;
    long counts[CALL_COUNT];
};

static long rounds = 1, pause_ms, busy_ms;
static bool unbroken;

static void parse_mix(struct mix *mix, char *text)
{
    char *who = strsep(&text, ":");

    mix->name = strsep(&who, "@");
    mix->cpu = who;
    for (char *count; (count = strsep(&text, ","));) {
        const char *name = strsep(&count, "=");
        size_t i = 0;

        while (i < CALL_COUNT && strcmp(calls[i].name, name))
            i++;
        if (i == CALL_COUNT || !count)
            errx(2, "expected CALL=COUNT at '%s'", name);
        mix->counts[i] = atol(count);
    }
}

static long cpu_time_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A real-time thread is not preempted, and bpfpmu begins a new slice whenever a task is renamed.
 * Where real time is refused, the calls are only as safe as any others. */
static void set_unbroken(const struct mix *mix, bool on)
{
    if (on)
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    prctl(PR_SET_NAME, mix->name);
    if (!on)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
}

/* In a hundred steps, so that any stretch of the round has nearly the same mix. */
static void run_round(const struct mix *mix)
{
    if (unbroken)
        set_unbroken(mix, true);
    for (long step = 0; step < 100; step++)
        for (size_t i = 0; i < CALL_COUNT; i++)
            for (long n = mix->counts[i] * step / 100; n < mix->counts[i] * (step + 1) / 100; n++)
                syscall(calls[i].number, 0, 0, 0);
    if (unbroken)
        set_unbroken(mix, false);
    for (long end = cpu_time_ms() + busy_ms; cpu_time_ms() < end;)
        continue;
    if (pause_ms)
        usleep(pause_ms * 1000);
}

static void *run_mix(void *argument)
{
    const struct mix *mix = argument;

    prctl(PR_SET_NAME, mix->name);
    for (long round = 0; !rounds || round < rounds; round++)
        run_round(mix);
    return NULL;
}

/* A pinned thread starts on its CPU, so that it never runs on another kind of core. */
static void start_mix(struct mix *mix)
{
    cpu_set_t cpus;

    if (mix->cpu) {
        CPU_ZERO(&cpus);
        CPU_SET(atoi(mix->cpu), &cpus);
        if (sched_setaffinity(0, sizeof(cpus), &cpus))
            err(1, "CPU %s", mix->cpu);
    }
    if (pthread_create(&mix->thread, NULL, run_mix, mix))
        errx(1, "can't start %s", mix->name);
}

int main(int argc, char **argv)
{
    for (int option; (option = getopt(argc, argv, "r:s:b:u")) != -1;) {
        if (option == '?')
            return 2;
        if (option == 'u')
            unbroken = true;
        else
            *(option == 'r' ? &rounds : option == 's' ? &pause_ms : &busy_ms) = atol(optarg);
    }

    struct mix *mixes = calloc(argc, sizeof(*mixes));
    for (int i = optind; i < argc; i++) {
        parse_mix(&mixes[i], argv[i]);
        start_mix(&mixes[i]);
    }
    for (int i = optind; i < argc; i++)
        pthread_join(mixes[i].thread, NULL);
    free(mixes);
    return 0;
}
