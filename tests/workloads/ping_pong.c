/* Two tasks, ping and pong, pass a byte through pipes, and print the ns that a switch took.
 *
 *   ping_pong [-P] [-c CPU] [-m TRIPS] [-a CALLS] [-b CALLS] [-u UID] [-w] TRIPS
 *
 * They are threads, or with -P processes, on one CPU. -m moves them to the next CPU that often. -a
 * and -b are the sched_rr_get_interval calls of ping and pong in each turn. -u is pong's
 * effective user. With -w they say "ready", and then time TRIPS for each line of input. */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "known_call.h"

static int to_pong[2], to_ping[2];
static long first_cpu, move_every, ping_calls, pong_calls, pong_user;

static void take_turn(long trip, long calls)
{
    cpu_set_t set;

    if (move_every ? trip % move_every == 0 : trip == 0) {
        CPU_ZERO(&set);
        CPU_SET((first_cpu + (move_every ? trip / move_every : 0)) % sysconf(_SC_NPROCESSORS_ONLN),
                &set);
        sched_setaffinity(0, sizeof(set), &set);
    }
    while (calls--)
        make_known_call();
}

static void *pong(void *unused)
{
    char byte;

    prctl(PR_SET_NAME, "pong");
    /* The C library's call would change every thread. */
    if (pong_user && syscall(SYS_setresuid, -1, pong_user, -1))
        err(1, "setresuid");
    for (long trip = 0; read(to_pong[0], &byte, 1) == 1; trip++) {
        take_turn(trip, pong_calls);
        if (write(to_ping[1], &byte, 1) != 1)
            err(1, "pong");
    }
    return unused;
}

static void ping(long trips)
{
    struct timespec start, end;
    char byte = 0;

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long trip = 0; trip < trips; trip++) {
        take_turn(trip, ping_calls);
        if (write(to_pong[1], &byte, 1) != 1 || read(to_ping[0], &byte, 1) != 1)
            err(1, "ping");
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.1f\n",
           ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / trips / 2);
}

int main(int argc, char **argv)
{
    bool processes = false, on_demand = false;
    pthread_t thread;
    char line[16];

    for (int option; (option = getopt(argc, argv, "Pc:m:a:b:u:w")) != -1;) {
        processes |= option == 'P';
        on_demand |= option == 'w';
        first_cpu = option == 'c' ? atol(optarg) : first_cpu;
        move_every = option == 'm' ? atol(optarg) : move_every;
        ping_calls = option == 'a' ? atol(optarg) : ping_calls;
        pong_calls = option == 'b' ? atol(optarg) : pong_calls;
        pong_user = option == 'u' ? atol(optarg) : pong_user;
    }
    if (optind != argc - 1 || pipe(to_pong) || pipe(to_ping))
        errx(2, "usage: ping_pong [OPTION...] TRIPS");
    setlinebuf(stdout);
    prctl(PR_SET_NAME, "ping");
    if (!processes) {
        pthread_create(&thread, NULL, pong, NULL);
    } else if (!fork()) {
        close(to_pong[1]);
        pong(NULL);
        _exit(0);
    }
    if (on_demand)
        puts("ready");
    else
        ping(atol(argv[optind]));
    while (on_demand && fgets(line, sizeof(line), stdin))
        ping(atol(argv[optind]));
    close(to_pong[1]);
    return processes ? wait(NULL) < 0 : pthread_join(thread, NULL);
}
