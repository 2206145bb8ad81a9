/* Does what its arguments say, in order, so that a test can spell out a workload.
 *
 *   name=NAME    rename this thread           calls=N     N sched_rr_get_interval calls
 *   cpu=N        move to CPU N, modulo their number
 *   yield        sched_yield                  sleep=MS    spin=MS, of CPU time
 *   faults=N     touch N new pages            enter=DIR   move this process to a cgroup
 *   touch=FILE   write our TID there          await=FILE  sleep until it exists
 *   busy=FILE    spin until it exists         join        wait for our threads and children
 *   reap         wait for our children, and print each one's PID, CPU ns, switches and faults
 *   repeat=N [ STEPS ]     thread [ STEPS ]     fork [ STEPS ]
 *   exec=PROGRAM           run it with the rest of the steps, up to the closing bracket
 *
 * Nothing else on a machine makes that call, so its tracepoint has a known answer. */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "known_call.h"

#define MAX_THREADS 256

struct family {
    pthread_t threads[MAX_THREADS];
    int thread_count;
};

static void run(char **steps, struct family *family);

static char **block_end(char **step)
{
    for (int depth = 1; *step; step++) {
        depth += !strcmp(*step, "[") - !strcmp(*step, "]");
        if (!depth)
            break;
    }
    return step;
}

static void *run_task(void *steps)
{
    struct family family = {.thread_count = 0};

    run(steps, &family);
    return NULL;
}

static void join(struct family *family)
{
    while (family->thread_count)
        pthread_join(family->threads[--family->thread_count], NULL);
    while (wait(NULL) > 0)
        continue;
}

static void reap(void)
{
    struct rusage used;
    siginfo_t child;

    while (!waitid(P_ALL, 0, &child, WEXITED | WNOWAIT)) {
        /* A child tells its parent before it has finished, and its usage would lack the rest. */
        usleep(100000);
        wait4(child.si_pid, NULL, 0, &used);
        printf("%d %.0f %ld %ld\n", child.si_pid,
               (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e9 +
                   (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1e3,
               used.ru_nvcsw + used.ru_nivcsw, used.ru_minflt + used.ru_majflt);
    }
}

static void move_to_cpu(long cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu % get_nprocs_conf(), &set);
    if (sched_setaffinity(0, sizeof(set), &set))
        err(1, "cpu=%ld", cpu);
}

static double cpu_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void fault(long pages)
{
    long size = pages * getpagesize();
    char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(memory, size, MADV_NOHUGEPAGE);
    for (long offset = 0; offset < size; offset += getpagesize())
        memory[offset] = 1;
    munmap(memory, size);
}

static void write_id(const char *folder, const char *name, int id)
{
    char path[4096];

    snprintf(path, sizeof(path), "%s%s", folder, name);
    FILE *file = fopen(path, "w");

    if (!file || fprintf(file, "%d\n", id) < 0 || fclose(file))
        err(1, "%s", path);
}

#define IS(word) (!strncmp(*step, word, sizeof(word) - 1))

static void take_step(char **step, const char *text, long number, struct family *family)
{

    if (IS("name=")) {
        prctl(PR_SET_NAME, text);
    } else if (IS("calls=")) {
        while (number--)
            make_known_call();
    } else if (IS("cpu=")) {
        move_to_cpu(number);
    } else if (IS("yield")) {
        sched_yield();
    } else if (IS("sleep=")) {
        usleep(number * 1000);
    } else if (IS("spin=")) {
        for (double until = cpu_ms() + number; cpu_ms() < until;)
            continue;
    } else if (IS("faults=")) {
        fault(number);
    } else if (IS("enter=")) {
        write_id(text, "/cgroup.procs", 0);
    } else if (IS("touch=")) {
        write_id("", text, gettid());
    } else if (IS("await=") || IS("busy=")) {
        while (access(text, F_OK))
            if (IS("await="))
                usleep(5000);
    } else if (IS("join")) {
        join(family);
    } else if (IS("reap")) {
        reap();
    } else if (IS("exec=")) {
        *block_end(step) = NULL;
        execvp(text, step);
        err(1, "%s", text);
    } else {
        errx(2, "unknown step %s", *step);
    }
}

static void run(char **step, struct family *family)
{
    for (; *step && !IS("]"); step++) {
        const char *text = strchrnul(*step, '=');

        text += *text != '\0';
        if (!step[1] || strcmp(step[1], "[")) {
            take_step(step, text, atol(text), family);
            continue;
        }
        if (IS("repeat=")) {
            for (long left = atol(text); left; left--)
                run(step + 2, family);
        } else if (IS("thread")) {
            if (family->thread_count == MAX_THREADS ||
                pthread_create(&family->threads[family->thread_count++], NULL, run_task, step + 2))
                errx(1, "too many threads");
        } else if (!fork()) {
            run_task(step + 2);
            _exit(0);
        }
        step = block_end(step + 2);
    }
}

int main(int argc, char **argv)
{
    run_task(argv + (argc > 0));
    return 0;
}
