#include "cmd/run/child.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_CANT_RUN 126
#define STATUS_NOT_FOUND 127
#define STOP_POLLS 200
#define STOP_POLL_US 5000

/* Counting raises the limit on descriptors, and a command forked later shouldn't see that. */
static const struct rlimit *first_descriptor_limit(void)
{
    static struct rlimit limit;

    if (!limit.rlim_max)
        getrlimit(RLIMIT_NOFILE, &limit);
    return &limit;
}

static void mask_broken_pipes(int how)
{
    sigset_t broken_pipe;

    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    sigprocmask(how, &broken_pipe, NULL);
}

void child_block_broken_pipes(void)
{
    mask_broken_pipes(SIG_BLOCK);
}

static void redirect(struct child_streams streams)
{
    if (streams.kind == STREAMS_SHARED)
        return;
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++) {
        if (fd == STDIN_FILENO || streams.kind == STREAMS_NULL)
            dup2(null, fd);
        else if (isatty(fd))
            dup2(streams.fd, fd);
    }
}

static void __attribute__((noreturn)) wait_and_exec(int gate, char **argv)
{
    char go;

    setrlimit(RLIMIT_NOFILE, first_descriptor_limit());
    mask_broken_pipes(SIG_UNBLOCK);
    if (read(gate, &go, 1) != 1)
        _exit(STATUS_CANT_RUN);
    execvp(argv[0], argv);

    int error = errno;

    send(gate, &error, sizeof(error), MSG_NOSIGNAL);
    _exit(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANT_RUN);
}

int child_fork(struct child *child, char **argv, struct child_streams streams,
               struct failure *failure)
{
    int ends[2];

    *child = (struct child){.gate = -1, .name = argv[0]};
    first_descriptor_limit();
    /* If it were ignored, as a parent can leave it, the status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail(failure, errno, "can't start '%s': %s", argv[0], strerror(errno));

    pid_t pid = fork();

    if (!pid) {
        close(ends[0]);
        redirect(streams);
        wait_and_exec(ends[1], argv);
    }
    int error =
        pid < 0 ? fail(failure, errno, "can't start '%s': %s", argv[0], strerror(errno)) : 0;

    close(ends[1]);
    if (error) {
        close(ends[0]);
        return error;
    }
    child->pid = pid;
    child->gate = ends[0];
    return 0;
}

static bool reap(struct child *child, int options)
{
    int status;

    if (child->pid && waitpid(child->pid, &status, options) == child->pid) {
        child->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        child->pid = 0;
    }
    return !child->pid;
}

static void close_gate(struct child *child)
{
    close(child->gate);
    child->gate = -1;
}

int child_release(struct child *child, struct failure *failure)
{
    int error = 0;

    send(child->gate, "", 1, MSG_NOSIGNAL);
    /* A successful exec closes the other end. */
    TEMP_FAILURE_RETRY(recv(child->gate, &error, sizeof(error), MSG_WAITALL));
    close_gate(child);
    if (!error)
        return 0;
    reap(child, 0);
    return fail(failure, error, "can't run '%s': %s", child->name, strerror(error));
}

bool child_ran_nothing(const struct child *child)
{
    return !child->pid && (child->status == STATUS_CANT_RUN || child->status == STATUS_NOT_FOUND);
}

bool child_has_ended(struct child *child)
{
    return reap(child, WNOHANG);
}

bool child_stop(struct child *child, int signal)
{
    if (!child_has_ended(child) && signal)
        kill(child->pid, signal);
    for (int poll = 0; poll < STOP_POLLS && !child_has_ended(child); poll++)
        usleep(STOP_POLL_US);
    return !child->pid;
}

void child_abandon(struct child *child)
{
    if (!child->pid || child->gate < 0)
        return;
    close_gate(child);
    kill(child->pid, SIGKILL);
    reap(child, 0);
}
