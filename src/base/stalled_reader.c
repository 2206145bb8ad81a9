/* A timer interrupts the write. O_NONBLOCK won't do, as the command may share the descriptor. */
#include "base/stalled_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/file.h"

#define CHECK_US 100000
#define CHECKS_OF_GRACE 10

static struct {
    bool (*should_end)(void *context, bool is_patient);
    void *context;
} run;

void stalled_reader_give_up_when(bool (*should_end)(void *context, bool is_patient), void *context)
{
    run.should_end = should_end;
    run.context = context;
}

static void interrupt(int number)
{
    (void)number;
}

static ssize_t write_briefly(int fd, const void *bytes, size_t count)
{
    static const struct itimerval checks = {{0, CHECK_US}, {0, CHECK_US}}, none;
    struct sigaction before;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, &before);
    setitimer(ITIMER_REAL, &checks, NULL);
    ssize_t written = write(fd, bytes, count);
    int error = errno;

    setitimer(ITIMER_REAL, &none, NULL);
    sigaction(SIGALRM, &before, NULL);
    errno = error;
    return written;
}

/* The message about it would wait for the same reader. */
static void silence_errors_sent_to(int fd)
{
    struct stat stalled, errors;

    if (fstat(fd, &stalled) || fstat(STDERR_FILENO, &errors) || stalled.st_dev != errors.st_dev ||
        stalled.st_ino != errors.st_ino)
        return;
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

    if (null >= 0)
        dup2(null, STDERR_FILENO);
    file_close(null);
}

ssize_t stalled_reader_write(int fd, const void *bytes, size_t count, bool is_patient)
{
    if (!run.should_end)
        return write(fd, bytes, count);
    for (int checks = 0; checks < CHECKS_OF_GRACE;
         checks += run.should_end(run.context, is_patient)) {
        ssize_t written = write_briefly(fd, bytes, count);

        if (written >= 0 || errno != EINTR)
            return written;
    }
    silence_errors_sent_to(fd);
    errno = ETIMEDOUT;
    return -1;
}
