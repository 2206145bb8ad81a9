/* Functions that make known numbers of one system call, as their callers do too. Each mode calls
 * its function COUNT times, and makes 5 of the system calls between every two calls.
 *   calls work COUNT [THREADS [INSIDE]]   work() makes INSIDE of them (3), in each thread
 *   calls descend COUNT    descend() makes one at each of 4 levels of recursion
 *   calls tail COUNT       by_tail() makes one, and jumps to work()
 *   calls library COUNT    by_library() makes one, and jumps to the C library for another
 *   calls pointer COUNT    by_pointer() makes one, and jumps through a pointer to work()
 *   calls callback COUNT   by_library(), called through a pointer
 *   calls escape COUNT     escape() makes one, and every other call leaves by longjmp
 *   calls wander COUNT     wander() makes one on each CPU that it may use
 *   calls nap COUNT        nap() sleeps 1 ms, but 30 ms in every 25th call
 *   calls marks COUNT      3 between the USDT probes calls:begin and calls:end, while they are on
 *   calls loop COUNT       nine_thousand() runs about so many instructions
 *   calls empty COUNT      empty() does nothing, and there are no system calls
 *   calls linger COUNT     linger() makes one and sleeps 100 ms
 *   calls timed COUNT      for each line of input, prints the nanoseconds that small() takes
 * With "gated" after COUNT, it first waits for a byte on its input. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "burn.h"
#include "known_loop.h"

#define BETWEEN 5

#define USDT(name)                                                                           \
    do {                                                                                     \
        if (name##_semaphore)                                                                \
            __asm__ volatile("1: nop\n.pushsection .note.stapsdt,\"\",\"note\"\n.balign 4\n" \
                             ".4byte 8, 3f-2f, 3\n.asciz \"stapsdt\"\n"                      \
                             "2: .dc.a 1b, 0, " #name "_semaphore\n"                         \
                             ".asciz \"calls\"\n.asciz \"" #name "\"\n.asciz \"\"\n"         \
                             "3: .balign 4\n.popsection");                                   \
    } while (0)

__attribute__((section(".probes"), used)) volatile unsigned short begin_semaphore, end_semaphore;

static struct timespec quantum;
static jmp_buf way_out;
static cpu_set_t allowed;
static long count, inside = 3;

static inline __attribute__((always_inline)) void known_calls(long times)
{
    while (times--)
        sched_rr_get_interval(0, &quantum);
    __asm__ volatile("");
}

NAMED static void work(long turn)
{
    (void)turn;
    known_calls(inside);
}

NAMED static void descend(long turn)
{
    static __thread int depth;

    if (++depth < 4)
        descend(turn);
    depth--;
    known_calls(1);
}

NAMED static void by_tail(long turn)
{
    known_calls(1);
    work(turn);
}

NAMED static void by_library(long turn)
{
    (void)turn;
    known_calls(1);
    sched_rr_get_interval(0, &quantum);
}

NAMED static void by_pointer(long turn)
{
    static void (*volatile next)(long) = work;

    known_calls(1);
    next(turn);
}

NAMED static void escape(long turn)
{
    known_calls(1);
    if (turn % 2 == 0)
        longjmp(way_out, 1);
}

NAMED static void wander(long turn)
{
    cpu_set_t one;

    (void)turn;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        if (CPU_ISSET(cpu, &allowed) && !sched_setaffinity(0, sizeof(one), &one))
            known_calls(1);
    }
}

NAMED static void nap(long turn)
{
    usleep(turn % 25 ? 1000 : 30000);
    __asm__ volatile("");
}

NAMED static void marks(long turn)
{
    (void)turn;
    known_calls(1);
    USDT(begin);
    known_calls(3);
    USDT(end);
    known_calls(1);
}

NAMED static void nine_thousand(long turn)
{
    (void)turn;
    run_nine_instructions(1000);
}

NAMED static void empty(long turn)
{
    (void)turn;
}

NAMED static void linger(long turn)
{
    (void)turn;
    known_calls(1);
    usleep(100000);
    __asm__ volatile("");
}

NAMED static void call_library(long turn)
{
    by_library(turn);
    __asm__ volatile("");
}

NAMED static void call_pointer(long turn)
{
    by_pointer(turn);
    __asm__ volatile("");
}

NAMED static void catch_escape(long turn)
{
    if (!setjmp(way_out))
        escape(turn);
}

/* It saves a register and calls another, as most functions do. */
NAMED static long small(long turn)
{
    empty(turn);
    return turn + 1;
}

static void time_on_request(void)
{
    struct timespec start, end;

    puts("ready");
    for (fflush(stdout); getchar() == '\n'; fflush(stdout)) {
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (long turn = 0; turn < count;)
            turn = small(turn);
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("%f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / count);
    }
    exit(0);
}

static const struct mode {
    const char *name;
    void (*call)(long turn);
} modes[] = {
    {"work", work},
    {"descend", descend},
    {"tail", by_tail},
    {"library", call_library},
    {"pointer", call_pointer},
    {"callback", by_library},
    {"escape", catch_escape},
    {"wander", wander},
    {"nap", nap},
    {"marks", marks},
    {"loop", nine_thousand},
    {"empty", empty},
    {"linger", linger},
};

static void *run(void *chosen)
{
    const struct mode *mode = chosen;

    for (long turn = 0; turn < count; turn++) {
        mode->call(turn);
        known_calls(mode->call == empty ? 0 : BETWEEN);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    bool is_gated = argc > 3 && !strcmp(argv[3], "gated");
    int more = argc > 3 && !is_gated ? (atoi(argv[3]) - 1) % 64 : 0;

    count = argc > 2 ? atol(argv[2]) : 0;
    inside = argc > 4 ? atol(argv[4]) : inside;
    if (count && !strcmp(argv[1], "timed"))
        time_on_request();
    if (is_gated)
        getchar();
    sched_getaffinity(0, sizeof(allowed), &allowed);
    for (size_t i = 0; count && i < sizeof(modes) / sizeof(*modes); i++) {
        if (strcmp(argv[1], modes[i].name) != 0)
            continue;
        for (int t = 0; t < more; t++)
            pthread_create(&threads[t], NULL, run, (void *)&modes[i]);
        run((void *)&modes[i]);
        while (more--)
            pthread_join(threads[more], NULL);
        puts("done");
        return 0;
    }
    errx(2, "usage: calls MODE COUNT [THREADS [INSIDE]]");
}
