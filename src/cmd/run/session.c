#include "cmd/run/session.h"

#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/stalled_reader.h"
#include "cmd/run/child.h"
#include "cmd/run/scout.h"
#include "metric/require.h"

#define STATUS_BPFPMU_FAILED 125
#define TARGET_POLL_NS (50 * NS_PER_MS)

enum {
    ON_RECORDS,
    ON_SIGNAL,
    ON_INTERVAL,
    ON_DURATION,
    ON_TARGET_POLL,
    EVENT_COUNT
};

struct session {
    struct count_options *options;
    struct source *source;
    struct event_base *base;
    struct event *events[EVENT_COUNT];
    struct child child;
    uint64_t begin_ns, elapsed_ns, interval_ns;
    int signal;
    bool from_terminal; /* so the command has had the signal too */
    bool exec_failed, cut_short;
    /* While session_run is at work. */
    session_handler handler;
    void *context;
    struct failure *failure;
    int result;
};

static bool duration_is_up(const struct session *session, uint64_t margin_ns)
{
    uint64_t duration_ns = session->options->duration_ns;

    return duration_ns &&
           duration_now(CLOCK_MONOTONIC) + margin_ns >= session->begin_ns + duration_ns;
}

/* Totals that are printed after the run hold nothing up, so a pager may take its time over them,
 * even if Ctrl-C ended the run. */
static bool should_end(void *context, bool is_patient)
{
    const struct session *session = context;
    sigset_t pending;

    sigpending(&pending);
    if (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
        sigismember(&pending, SIGHUP))
        return true;
    if (!session->handler)
        return session->signal && session->signal != SIGINT;
    return session->signal || (!is_patient && duration_is_up(session, 0));
}

int session_open(struct session **out, struct count_options *options, struct failure *failure)
{
    struct session *session = memory_new(1, sizeof(*session));
    struct event_config *config = memory_check(event_config_new());
    int error = 0;

    session->options = options;
    child_block_broken_pipes();
    stalled_reader_give_up_when(should_end, session);
    /* A command can't be tried first. */
    if (!options->command && !options->live.topdown_part &&
        options->live.topdown_level > BUILT_IN_LEVELS)
        options->live.topdown_part = options->largest_part = scout_largest_part(&options->live);
    if (options->command)
        error = child_fork(&session->child, options->command, options->streams, failure);
    if (!error && options->command && !count_options_have_target(options)) {
        options->live.target.command_pid = session->child.pid;
        options->live.target.command_name = options->command[0];
    }
    if (!error)
        error = live_open(&session->source, &options->live, failure);
    if (!error)
        error = require_metrics(options->require, session->source->layout, NULL, failure);
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    if (!error && !(session->base = event_base_new_with_config(config)))
        error = fail(failure, errno, "can't start the event loop: %s", strerror(errno));
    event_config_free(config);
    if (error)
        session_close(session);
    else
        *out = session;
    return error;
}

void session_close(struct session *session)
{
    if (!session)
        return;
    stalled_reader_give_up_when(NULL, NULL);
    child_abandon(&session->child);
    if (session->base)
        event_base_free(session->base);
    if (session->source)
        session->source->ops->close(session->source);
    free(session);
}

struct source *session_source(struct session *session)
{
    return session->source;
}

struct event_base *session_events(struct session *session)
{
    return session->base;
}

int session_drop_counts(struct session *session, struct failure *failure)
{
    struct snapshot *dropped;
    int result = session->source->ops->next(session->source, &dropped, failure);

    if (result < 0)
        return result;
    snapshot_free(dropped);
    return 0;
}

int session_restart(struct session *session, char **command, struct failure *failure)
{
    child_abandon(&session->child);

    int error = child_fork(&session->child, command, session->options->streams, failure);

    if (error)
        return error;
    if (session->options->live.target.command_pid)
        live_await_exec(session->source, session->child.pid);
    return session_drop_counts(session, failure);
}

int session_begin(struct session *session, struct failure *failure)
{
    session->begin_ns = duration_now(CLOCK_MONOTONIC);
    session->signal = 0;
    session->cut_short = false;

    int error = session->child.pid ? child_release(&session->child, failure) : 0;

    session->exec_failed = error;
    return error;
}

bool session_is_over(struct session *session)
{
    return duration_is_up(session, 0) ||
           (session->options->command && child_has_ended(&session->child)) ||
           session->source->ops->target_ended(session->source);
}

/* After a signal, the command is left to take as long over it as it needs. */
void session_end(struct session *session)
{
    struct child *child = &session->child;

    if (child_has_ended(child))
        return;
    if (session->signal) {
        if (!child_stop(child, session->from_terminal ? 0 : session->signal))
            child->status = 128 + session->signal;
        return;
    }
    session->cut_short = true;
    if (!child_stop(child, SIGTERM))
        child_stop(child, SIGKILL);
}

void session_stop(struct session *session)
{
    event_base_loopbreak(session->base);
}

static void hand_over_snapshot(struct session *session)
{
    struct snapshot *snapshot;

    session->result = session->source->ops->next(session->source, &snapshot, session->failure);
    if (session->result < 0)
        return;
    session->result = session->handler(snapshot, session->context, session->failure);
    snapshot_free(snapshot);
}

static void on_records(evutil_socket_t fd, short what, void *context)
{
    struct session *session = context;

    (void)fd, (void)what;
    session->source->ops->service(session->source);
}

static void on_check(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    if (session_is_over(context))
        session_stop(context);
}

static void on_duration(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    session_stop(context);
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    struct session *session = context;
    struct signalfd_siginfo info;

    while (read(fd, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo != SIGCHLD) {
            session->signal = (int)info.ssi_signo;
            session->from_terminal = info.ssi_code == SI_KERNEL;
            session_stop(session);
        }
    }
    on_check(fd, what, context);
}

static void on_interval(evutil_socket_t fd, short what, void *context)
{
    struct session *session = context;

    (void)fd, (void)what;
    /* An interval that ends with the run is left to the last snapshot, or a sliver would follow. */
    if (duration_is_up(session, session->interval_ns / 10))
        return;
    hand_over_snapshot(session);
    if (session->result)
        session_stop(session);
}

static void schedule(struct event *event, uint64_t ns)
{
    event_add(event,
              &(struct timeval){.tv_sec = ns / NS_PER_S, .tv_usec = ns % NS_PER_S / NS_PER_US});
}

static void turn_loop(struct session *session, int signals)
{
    const struct target *target = &session->options->live.target;
    struct event **events = session->events;
    struct event_base *base = session->base;

    events[ON_RECORDS] =
        event_new(base, session->source->fd, EV_READ | EV_PERSIST, on_records, session);
    events[ON_SIGNAL] = event_new(base, signals, EV_READ | EV_PERSIST, on_signal, session);
    events[ON_INTERVAL] = event_new(base, -1, EV_PERSIST, on_interval, session);
    events[ON_DURATION] = event_new(base, -1, 0, on_duration, session);
    events[ON_TARGET_POLL] = event_new(base, -1, EV_PERSIST, on_check, session);
    for (int i = 0; i < EVENT_COUNT; i++)
        memory_check(events[i]);
    event_add(events[ON_RECORDS], NULL);
    event_add(events[ON_SIGNAL], NULL);
    schedule(events[ON_INTERVAL], session->interval_ns);
    if (session->options->duration_ns)
        schedule(events[ON_DURATION], session->options->duration_ns);
    if (target->pid_count + target->tid_count)
        schedule(events[ON_TARGET_POLL], TARGET_POLL_NS);
    event_base_dispatch(base);
    session->elapsed_ns = duration_now(CLOCK_MONOTONIC) - session->begin_ns;
    for (int i = 0; i < EVENT_COUNT; i++)
        event_free(events[i]);
}

int session_run(struct session *session, uint64_t interval_ns, session_handler handler,
                void *context, struct failure *failure)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    sigset_t blocked, before;
    struct sigaction hangup;

    sigemptyset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
        sigaddset(&blocked, caught[i]);
    /* Under nohup. */
    if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN)
        sigdelset(&blocked, SIGHUP);

    int signals = signalfd(-1, &blocked, SFD_NONBLOCK | SFD_CLOEXEC);

    if (signals < 0)
        return fail(failure, errno, "can't wait for signals: %s", strerror(errno));
    sigprocmask(SIG_BLOCK, &blocked, &before);
    session->interval_ns = interval_ns;
    session->handler = handler;
    session->context = context;
    session->failure = failure;
    session->result = session_begin(session, failure);
    if (!session->result)
        turn_loop(session, signals);
    if (!session->result) {
        live_end_run(session->source);
        hand_over_snapshot(session);
    }
    /* One that came with the command's exit, or during the last snapshot, isn't to kill us. */
    on_signal(signals, 0, session);
    session_end(session);
    session->handler = NULL;
    close(signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return session->result < 0 ? session->result : 0;
}

int session_interrupted(const struct session *session)
{
    return session->signal;
}

bool session_ran_nothing(const struct session *session)
{
    return child_ran_nothing(&session->child);
}

uint64_t session_elapsed_ns(const struct session *session)
{
    return session->elapsed_ns;
}

int session_status(const struct session *session, const struct count_options *options, int error,
                   const struct failure *failure)
{
    int status = error ? failure_report(failure) : 0;

    if (!options->command || (error && failure->usage))
        return status;
    if (error)
        return session && session->exec_failed ? session->child.status : STATUS_BPFPMU_FAILED;
    return session && !session->cut_short ? session->child.status : 0;
}
