/* Has the kernel make threads for this process: an io_uring poller, which spins, and a worker,
 * which reads random bytes.
 *
 *   uring_threads MS [FILE]
 *
 * Each in turn gets MS of CPU time. It then prints the process's CPU time in ns. With
 * FILE, it first waits until that exists. Its status is 77 if the kernel has no io_uring. */
#include <err.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char buffer[1 << 20];

static double cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static int ring_open(struct io_uring_params *parameters)
{
    int ring = syscall(SYS_io_uring_setup, 1, parameters);

    if (ring < 0)
        err(77, "io_uring_setup");
    return ring;
}

static void *ring_map(int ring, off_t part)
{
    void *memory = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);

    if (memory == MAP_FAILED)
        err(1, "mmap");
    return memory;
}

static void keep_worker_busy(double ns)
{
    struct io_uring_params parameters = {0};
    int ring = ring_open(&parameters), source = open("/dev/urandom", O_RDONLY);
    char *queues = ring_map(ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = ring_map(ring, IORING_OFF_SQES);

    for (double until = cpu_ns() + ns; cpu_ns() < until;) {
        *request = (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                         .flags = IOSQE_ASYNC,
                                         .fd = source,
                                         .addr = (unsigned long)buffer,
                                         .len = sizeof(buffer)};
        ++*(unsigned *)(queues + parameters.sq_off.tail);
        if (syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) < 0)
            err(1, "io_uring_enter");
        ++*(unsigned *)(queues + parameters.cq_off.head);
    }
}

static void keep_poller_busy(double ns)
{
    struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 60000};
    int ring = ring_open(&parameters);

    for (double until = cpu_ns() + ns; cpu_ns() < until; usleep(10000))
        syscall(SYS_io_uring_enter, ring, 0, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: uring_threads MS [FILE]");
    while (argc > 2 && access(argv[2], F_OK))
        usleep(5000);
    keep_worker_busy(atof(argv[1]) * 1e6);
    keep_poller_busy(atof(argv[1]) * 1e6);
    printf("%.0f\n", cpu_ns());
    return 0;
}
