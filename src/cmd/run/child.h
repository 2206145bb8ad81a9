/* The command that the user asked to run: forked at once, but held until counting has begun. */
#pragma once

#include <sys/types.h>

#include "base/failure.h"

struct child {
    pid_t pid;  /* 0 once it has been reaped */
    int gate;   /* a socket to the child until it is released, or -1 */
    int status; /* as a shell would give it */
    const char *name;
};

/* Its standard streams. Zeroed, they are our own. */
struct child_streams {
    enum {
        STREAMS_SHARED,
        STREAMS_NULL,         /* all three are /dev/null */
        STREAMS_OFF_TERMINAL, /* it reads /dev/null, and writes to `fd` in place of a terminal */
    } kind;
    int fd;
};

int child_fork(struct child *child, char **argv, struct child_streams streams,
               struct failure *failure);
/* Returns once it has exec'd. If it can't, its status is 126 or 127. */
int child_release(struct child *child, struct failure *failure);
/* Reaps it if it has ended, without waiting. */
bool child_has_ended(struct child *child);
/* Sends `signal` unless that is 0, and gives the child a second to end. */
bool child_stop(struct child *child, int signal);
/* Ends a child that was never released. Accepts one that was never forked. */
void child_abandon(struct child *child);
