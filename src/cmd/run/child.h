/* The command that the user asked to run: forked at once, but held until counting has begun. */
#pragma once

#include <sys/types.h>

#include "base/failure.h"

struct child {
    pid_t pid;  /* 0 once reaped */
    int gate;   /* a socket that the child waits on; -1 once released */
    int status; /* in a shell's form: 128 + N after signal N */
    const char *name;
};

/* The child's standard streams. All zeros shares bpfpmu's own. */
struct child_streams {
    enum {
        STREAMS_SHARED,
        STREAMS_NULL,         /* all three are /dev/null */
        STREAMS_OFF_TERMINAL, /* input is /dev/null; output to a terminal goes to `fd` */
    } kind;
    int fd;
};

/* Makes a write to a closed pipe an error, so that bpfpmu lives to end its command. Commands still
 * get SIGPIPE. */
void child_block_broken_pipes(void);
int child_fork(struct child *child, char **argv, struct child_streams streams,
               struct failure *failure);
/* Returns once the child has exec'd. If exec fails, the status is 126 or 127. */
int child_release(struct child *child, struct failure *failure);
/* Reaps a child that has ended, without waiting. */
bool child_has_ended(struct child *child);
/* Whether it ended with 126 or 127, as a shell, env or taskset does that can't run its program. */
bool child_ran_nothing(const struct child *child);
/* Sends `signal` unless that is 0, and gives the child a second to end. */
bool child_stop(struct child *child, int signal);
/* Ends a child that was never released. Accepts a child that was never forked. */
void child_abandon(struct child *child);
