/* One run of counting: the live source, the command if there is one, and the clock. */
#pragma once

#include "cmd/options/options.h"

struct session;

/* Returns 0 to go on, 1 to end the run, or a negative errno. The snapshot is freed afterwards. */
typedef int (*session_handler)(struct snapshot *snapshot, void *context, struct failure *failure);

/* Starts counting and checks --require. The command is forked, but waits for session_run. */
int session_open(struct session **session, struct count_options *options, struct failure *failure);
void session_close(struct session *session);
struct source *session_source(struct session *session);
/* The libevent loop that session_run turns, for a command that has events of its own. */
struct event_base *session_events(struct session *session);

/* Hands over a snapshot every `interval_ns`, and a last snapshot when the command or the target
 * ends, the duration is up, or SIGINT, SIGTERM or SIGHUP arrives. */
int session_run(struct session *session, uint64_t interval_ns, session_handler handler,
                void *context, struct failure *failure);
/* Ends session_run, from the callback of any event. */
void session_stop(struct session *session);

/* The signal that ended the run, or 0. */
int session_interrupted(const struct session *session);
/* Whether the command has ended as one does that can't run its program. */
bool session_ran_nothing(const struct session *session);
/* From the command's release to the end of the run, without the last snapshot. */
uint64_t session_elapsed_ns(const struct session *session);
/* Starts the interval again, after a slow step that shouldn't be counted. */
int session_drop_counts(struct session *session, struct failure *failure);
/* Forks another command for the next session_run, and drops what has been counted. */
int session_restart(struct session *session, char **command, struct failure *failure);

/* In place of session_run, for a caller with a loop of its own: begin, ask often, and end. */
int session_begin(struct session *session, struct failure *failure);
bool session_is_over(struct session *session);
void session_end(struct session *session);

/* The status to exit with. Reports `failure` if `error` is set. `session` may be NULL. */
int session_status(const struct session *session, const struct count_options *options, int error,
                   const struct failure *failure);
