/* Threads that wait for known times, in known ways. It is built without frame pointers.
 *   waits three-to-one ROUNDS   "waiter" waits 15 ms for a lock and 5 ms in a read, in each round
 *   waits queue ROUNDS          4 threads take turns at a lock, and hold it across fdatasync
 *   waits pool ROUNDS           "three-to-one", beside 32 threads that wait for work in vain
 *   waits deadlock              two threads each wait for the other's lock, for good
 *   waits lives MS              threads that spin, sleep, block and take turns, for that long;
 *                               prints the nanoseconds that starting them took
 *   waits hurry ROUNDS          two threads take turns, and one naps 5 ms in each of 50 rounds
 *   waits causes                waits 30 ms each for a timer, a pipe, a socket, a child and a poll
 *   waits loopback              waits 30 ms for a packet from a child
 * A mode prints how long its waits took, as "NAME NANOSECONDS" lines. */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define MS 1000 /* microseconds */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, other_lock = PTHREAD_MUTEX_INITIALIZER;
static int to_waiter[2], to_holder[2];
static long amount;

static long long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void give(int fd)
{
    if (write(fd, "", 1) != 1)
        err(1, "write");
}

static void take(int fd)
{
    char byte;

    if (read(fd, &byte, 1) != 1)
        err(1, "read");
}

static pthread_t start(void *(*body)(void *), const char *name)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, body, (void *)name))
        errx(1, "pthread_create");
    return thread;
}

NAMED static void wait_for_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
}

NAMED static void wait_for_byte(int fd)
{
    take(fd);
}

NAMED static void nap(long us)
{
    usleep(us);
}

static void *waiter(void *name)
{
    long long in_lock = 0, in_read = 0;

    prctl(PR_SET_NAME, name);
    take(to_waiter[0]);
    for (long round = 0; round < amount; round++) {
        pthread_mutex_t *held = round % 2 ? &other_lock : &lock;
        long long before = now_ns();

        wait_for_lock(held);
        long long between = now_ns();

        pthread_mutex_unlock(held);
        give(to_holder[1]);
        wait_for_byte(to_waiter[0]);
        in_lock += between - before;
        in_read += now_ns() - between;
    }
    printf("wait_for_lock %lld\nwait_for_byte %lld\n", in_lock, in_read);
    return NULL;
}

static void three_to_one(void)
{
    pthread_mutex_lock(&lock);
    pthread_t thread = start(waiter, "waiter");

    prctl(PR_SET_NAME, "holder");
    give(to_waiter[1]);
    for (long round = 0; round < amount; round++) {
        nap(15 * MS);
        pthread_mutex_lock(round % 2 ? &lock : &other_lock);
        pthread_mutex_unlock(round % 2 ? &other_lock : &lock);
        take(to_holder[0]);
        nap(5 * MS);
        give(to_waiter[1]);
    }
    pthread_join(thread, NULL);
}

NAMED static void commit(int fd)
{
    static const char page[4096];

    if (pwrite(fd, page, sizeof(page), 0) < 0 || fdatasync(fd))
        err(1, "journal");
}

static void *writer(void *name)
{
    int fd = open("journal", O_WRONLY | O_CREAT, 0600);

    prctl(PR_SET_NAME, name);
    for (long round = 0; round < amount; round++) {
        burn(10000);
        wait_for_lock(&lock);
        commit(fd);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static void queue(void)
{
    pthread_t threads[4];

    for (int i = 0; i < 4; i++)
        threads[i] = start(writer, "writer");
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

NAMED static void *wait_for_work(void *name)
{
    static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;

    prctl(PR_SET_NAME, name);
    for (pthread_mutex_lock(&queue_lock);;)
        pthread_cond_wait(&has_work, &queue_lock);
    return NULL;
}

static void pool(void)
{
    for (int i = 0; i < 32; i++)
        start(wait_for_work, "pool");
    three_to_one();
}

NAMED static void *lock_in_reverse(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_mutex_lock(&other_lock);
    give(to_holder[1]);
    wait_for_lock(&lock);
    return NULL;
}

NAMED static void deadlock(void)
{
    pthread_mutex_lock(&lock);
    start(lock_in_reverse, "reverse");
    take(to_holder[0]);
    wait_for_lock(&other_lock);
}

/* A parent is uninterruptible until the child of vfork ends. */
static void block(void)
{
    if (!vfork()) { // NOLINT
        usleep(20 * MS);
        _exit(0);
    }
    wait(NULL);
}

static void *echo(void *name)
{
    char byte;

    prctl(PR_SET_NAME, name);
    while (read(to_holder[0], &byte, 1) == 1)
        give(to_waiter[1]);
    return NULL;
}

static void *live(void *name)
{
    prctl(PR_SET_NAME, name);
    for (long long end = now_ns() + amount * MS * 1000LL; now_ns() < end;) {
        if (!strcmp(name, "spinner")) {
            burn(100000);
        } else if (!strcmp(name, "sleeper")) {
            nap(30 * MS);
        } else if (!strcmp(name, "blocker")) {
            block();
        } else {
            give(to_holder[1]);
            take(to_waiter[0]);
        }
    }
    return NULL;
}

static void lives(void)
{
    long long before = now_ns();
    pthread_t threads[] = {start(live, "spinner"), start(live, "sleeper"), start(live, "blocker"),
                           start(live, "caller"), start(echo, "echo")};

    printf("%lld\n", now_ns() - before);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    close(to_holder[1]);
    pthread_join(threads[4], NULL);
}

static void hurry(void)
{
    long long napped = 0;

    start(echo, "echo");
    for (long round = 1; round <= amount; round++) {
        give(to_holder[1]);
        wait_for_byte(to_waiter[0]);
        if (round % (amount / 50))
            continue;
        long long before = now_ns();

        nap(5 * MS);
        napped += now_ns() - before;
    }
    printf("nap %lld\n", napped);
}

/* Returns in the parent. The child writes to `fd` after 30 ms, unless that is -1. */
static void write_later(int fd)
{
    if (fork())
        return;
    prctl(PR_SET_NAME, "helper");
    usleep(30 * MS);
    if (fd >= 0)
        give(fd);
    _exit(0);
}

static void causes(void)
{
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
        err(1, "socketpair");
    nap(30 * MS);
    write_later(to_waiter[1]);
    wait_for_byte(to_waiter[0]);
    write_later(sockets[1]);
    wait_for_byte(sockets[0]);
    poll(NULL, 0, 30);
    write_later(-1);
    while (wait(NULL) > 0)
        continue;
}

static void loopback(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    if (bind(fd, &address, sizeof(address)) ||
        getsockname(fd, &address, &(socklen_t){sizeof(address)}) ||
        connect(fd, &address, sizeof(address)))
        err(1, "loopback");
    write_later(fd);
    wait_for_byte(fd);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"three-to-one", three_to_one},
                 {"queue", queue},
                 {"pool", pool},
                 {"deadlock", deadlock},
                 {"lives", lives},
                 {"hurry", hurry},
                 {"causes", causes},
                 {"loopback", loopback}};

    amount = argc > 2 ? atol(argv[2]) : 50;
    if (pipe(to_waiter) || pipe(to_holder))
        err(1, "pipe");
    for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
        if (!strcmp(argv[1], modes[i].name)) {
            modes[i].run();
            return 0;
        }
    }
    errx(2, "usage: waits MODE [AMOUNT]");
}
