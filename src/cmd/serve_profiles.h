/* serve --profiles: samples for as long as a request asks, and answers in pprof's format. */
#pragma once

#include "cmd/run/session.h"
#include "metric/task_filter.h"
#include "view/serve/http.h"

#define PROFILES_PATH "/debug/pprof/profile"

struct profiles;

/* `take_snapshot` ends an interval, and passes it to profiles_add. It returns false on failure. */
struct profiles *profiles_new(struct session *session, const struct sampling_request *sampling,
                              struct task_filter *filter, bool (*take_snapshot)(void *context),
                              void *context);
void profiles_free(struct profiles *profiles);
void profiles_answer(struct profiles *profiles, struct http_request *request);
void profiles_add(struct profiles *profiles, const struct snapshot *snapshot);
