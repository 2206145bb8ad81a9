#include "cmd/serve_profiles.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/profile.h"
#include "view/export/export.h"

#define DEFAULT_SECONDS 30 /* as in Go's own route */
#define MOST_SECONDS 60
#define MOST_FRAMES 2000000 /* bounds the memory of one profile */

struct profiles {
    struct source *source;
    const struct sampling_request *sampling;
    struct task_filter *filter;
    bool (*take_snapshot)(void *context);
    void *context;
    struct event *timer;
    struct export_options options;
    /* While a request is being sampled for. */
    struct http_request *request;
    struct export_job *job;
    struct profile *sum;
};

static void stop(void *context)
{
    struct profiles *profiles = context;

    evtimer_del(profiles->timer);
    profiles->source->ops->stop_sampling(profiles->source);
    exporter_free(profiles->job);
    profile_free(profiles->sum);
    profiles->request = NULL;
    profiles->job = NULL;
    profiles->sum = NULL;
}

static void send_profile(struct profiles *profiles)
{
    struct failure failure;
    char *bytes = NULL;
    size_t size;
    FILE *out = memory_check(open_memstream(&bytes, &size));
    int error = exporter_prepare(profiles->job, profiles->sum, &failure)
                    ?: exporter_write(profiles->job, out, &failure);

    fclose(out);
    if (error)
        http_refuse(profiles->request, HTTP_STATUS_FAILED, failure.message);
    else
        http_reply(profiles->request, bytes, size);
    free(bytes);
}

static void finish(evutil_socket_t fd, short what, void *context)
{
    struct profiles *profiles = context;

    (void)fd, (void)what;
    if (profiles->take_snapshot(profiles->context))
        send_profile(profiles);
    else
        http_refuse(profiles->request, HTTP_STATUS_FAILED, "counting has failed");
    stop(profiles);
}

struct profiles *profiles_new(struct session *session, const struct sampling_request *sampling,
                              struct task_filter *filter, bool (*take_snapshot)(void *context),
                              void *context)
{
    struct profiles *profiles = memory_new(1, sizeof(*profiles));

    *profiles = (struct profiles){
        .source = session_source(session),
        .sampling = sampling,
        .filter = filter,
        .take_snapshot = take_snapshot,
        .context = context,
        .timer = memory_check(evtimer_new(session_events(session), finish, profiles)),
        .options = {.format = format_find("pprof"), .may_be_empty = true},
    };
    return profiles;
}

void profiles_free(struct profiles *profiles)
{
    if (!profiles)
        return;
    stop(profiles);
    event_free(profiles->timer);
    free(profiles);
}

static bool read_seconds(const struct http_request *request, uint64_t *seconds)
{
    char *text = http_parameter(request, "seconds");
    bool is_valid = !text || (text_to_number(text, MOST_SECONDS, seconds) && *seconds);

    free(text);
    return is_valid;
}

void profiles_answer(struct profiles *profiles, struct http_request *request)
{
    struct source *source = profiles->source;
    uint64_t seconds = DEFAULT_SECONDS;
    struct failure failure;

    if (!read_seconds(request, &seconds)) {
        failure_format(&failure, true, "seconds takes a whole number from 1 to %d", MOST_SECONDS);
        http_refuse(request, HTTP_STATUS_BAD_REQUEST, failure.message);
    } else if (profiles->request) {
        http_refuse(request, HTTP_STATUS_BUSY,
                    "another profile is being taken; ask again after it");
    } else if (source->ops->start_sampling(source, profiles->sampling, &failure)) {
        failure_warn("%s", failure.message);
        http_refuse(request, HTTP_STATUS_FAILED, failure.message);
    } else {
        /* So that the profile's time leaves out the setting up. */
        profiles->take_snapshot(profiles->context);
        exporter_new(&profiles->job, source->layout, &profiles->options, &failure);
        profiles->sum = profile_new();
        profiles->request = request;
        http_defer(request, stop, profiles);
        event_base_update_cache_time(event_get_base(profiles->timer));
        evtimer_add(profiles->timer, &(struct timeval){.tv_sec = (time_t)seconds});
    }
}

/* A profile that grows too large ends early, and says so by its duration. */
void profiles_add(struct profiles *profiles, const struct snapshot *snapshot)
{
    if (!profiles || !profiles->request)
        return;
    exporter_add(profiles->job, snapshot);
    task_filter_add_profile(profiles->filter, &profiles->sum, snapshot->profile,
                            &(struct failure){0});
    if (profiles->sum->stacks.count > MOST_FRAMES)
        event_active(profiles->timer, EV_TIMEOUT, 0);
}
