/* seize_counters COMMAND...: runs it, and takes CPU 0's general counters away from it while the
 * file `seize` exists, once. Pinned events rank by when they were opened, so these are opened first
 * and enabled later. */
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "known_loop.h"

enum {
    MAX_COUNTERS = 32
};

static void await_file(int exists)
{
    while ((access("seize", F_OK) == 0) != exists)
        usleep(1000);
}

int main(int argc, char **argv)
{
    int status;

    if (argc < 2)
        errx(2, "usage: seize_counters COMMAND...");
    for (int i = 0; i < MAX_COUNTERS; i++)
        ioctl(open_user_instructions(-1, 0), PERF_EVENT_IOC_DISABLE, 0);
    if (fork() == 0) {
        execvp(argv[1], argv + 1);
        err(127, "%s", argv[1]);
    }
    await_file(1);
    prctl(PR_TASK_PERF_EVENTS_ENABLE);
    await_file(0);
    prctl(PR_TASK_PERF_EVENTS_DISABLE);
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
