/* Many threads, of which a few wake regularly. All exit together.
 *
 *   crowd THREADS ACTIVE HZ WAKES [EVERY]
 *
 * Every thread makes one sched_rr_get_interval call as it ends. An active one also makes 1 to 5 in
 * each of its WAKES, and is named for the sum that it is due, as in due=301. With WAKES 0 they go
 * on until the input ends, and each line of input wakes every thread once. It says "ready" when all
 * have started or woken. With EVERY, a thread saves its calls up for one wake in so many. */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "known_call.h"

#define STACK_SIZE (128 * 1024)

static long active, hz, wakes, every = 1;
static pthread_barrier_t everyone, sleepers;
static atomic_bool over;

static void call(long count)
{

    while (count--)
        make_known_call();
}

static void wake_regularly(long index)
{
    unsigned seed = index;
    long due = 1, saved = 0;
    char name[32];

    for (long wake = 0; wakes ? wake < wakes : !over; wake++) {
        saved += 1 + rand_r(&seed) % (1 + index % 5);
        usleep(1000000 / hz);
        if ((wake + index) % every)
            continue;
        call(saved);
        due += saved;
        saved = 0;
    }
    snprintf(name, sizeof(name), "due=%ld", due);
    prctl(PR_SET_NAME, name);
}

static void *live(void *index)
{
    pthread_barrier_wait(&everyone);
    if ((long)index < active) {
        wake_regularly((long)index);
    } else {
        while (pthread_barrier_wait(&sleepers), !over)
            pthread_barrier_wait(&sleepers);
    }
    pthread_barrier_wait(&everyone);
    call(1);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 5 && argc != 6)
        errx(2, "usage: crowd THREADS ACTIVE HZ WAKES [EVERY]");
    long count = atol(argv[1]);
    pthread_t *threads = calloc(count, sizeof(*threads));
    pthread_attr_t attributes;
    char line[16];

    active = atol(argv[2]);
    hz = atol(argv[3]);
    wakes = atol(argv[4]);
    every = argc == 6 ? atol(argv[5]) : 1;
    setlinebuf(stdout);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setguardsize(&attributes, 0);
    pthread_barrier_init(&everyone, NULL, count + 1);
    pthread_barrier_init(&sleepers, NULL, count - active + 1);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], &attributes, live, (void *)i))
            errx(1, "can't start thread %ld", i);
    pthread_barrier_wait(&everyone);
    while (puts("ready"), !wakes && fgets(line, sizeof(line), stdin)) {
        pthread_barrier_wait(&sleepers);
        pthread_barrier_wait(&sleepers);
    }
    over = true;
    pthread_barrier_wait(&sleepers);
    pthread_barrier_wait(&everyone);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
