/* bpfpmu serve: counts until it is stopped, and answers Prometheus. */
#include <stdlib.h>

#include "base/duration.h"
#include "base/memory.h"
#include "cmd/commands.h"
#include "cmd/run/session.h"
#include "cmd/serve_profiles.h"
#include "collect/cgroup/alive.h"
#include "collect/drop_privileges.h"
#include "metric/rollup.h"
#include "view/serve/http.h"
#include "view/serve/prometheus.h"

#define DEFAULT_LISTEN "127.0.0.1:9779"
#define MAX_LIMIT 100000
/* Scrapes that come sooner than this after the last one get the same page. */
#define PAGE_LIFE_NS (100 * NS_PER_MS)
#define SWEEPS_PER_LINGER 4
#define PROFILE_HZ 99
#define MOST_PROFILE_HZ 10000

struct serve_options {
    struct count_options count;
    struct http_address address;
    const char *comm, *node;
    size_t limit;
    uint64_t interval_ns, linger_ns;
    bool profiles;
    struct sampling_request sampling;
};

struct server {
    const struct serve_options *options;
    struct session *session;
    struct rollup *rollup;
    struct counters *counters;
    struct http *http;
    struct profiles *profiles;  /* or NULL */
    struct task_filter *filter; /* of their samples */
    struct evbuffer *page;
    uint64_t page_time, sweep_time;
    int error; /* met while answering a scrape */
    struct failure *failure;
};

enum {
    OPTION_LISTEN = 0x100,
    OPTION_BY,
    OPTION_COMM,
    OPTION_LIMIT,
    OPTION_LINGER,
    OPTION_NODE,
    OPTION_PROFILES,
};

static const struct argp_option serve_option_list[] = {
    {.doc = "Serving:"},
    {"listen", OPTION_LISTEN, "ADDR:PORT",
     .doc = "Where to listen (" DEFAULT_LISTEN "); :PORT is every address"},
    {"by", OPTION_BY, "KEY[,KEY]",
     .doc = "What a row is: container (the default), cgroup, process, thread, comm, pool, cpu or "
            "user"},
    {"comm", OPTION_COMM, "REGEX", .doc = "Sum the threads with other names as \"other\""},
    {"limit", OPTION_LIMIT, "N", .doc = "Sum the rows beyond this many as \"other\" (1000)"},
    {"linger", OPTION_LINGER, "SECS", .doc = "Keep a row for this long after it has ended (2m)"},
    {"node", OPTION_NODE, "NAME", .doc = "Label every series with this node ($BPFPMU_NODE)"},
    {"interval", 'I', "MS", .doc = "Add up the counts this often between scrapes (1s)"},
    {"profiles", OPTION_PROFILES, NULL, .doc = "Sample stacks on request, at " PROFILES_PATH},
    {"freq", 'F', "HZ", .doc = "With --profiles, samples a second on each busy CPU (99)"},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct serve_options *options = state->input;
    struct failure failure;
    int error = 0;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = state->child_inputs[1] = &options->count;
        error = http_parse_address(&options->address, DEFAULT_LISTEN, &failure);
        break;
    case OPTION_LISTEN:
        error = http_parse_address(&options->address, argument, &failure);
        break;
    case OPTION_BY:
        error = rollup_parse_keys(argument, &options->count.live.keys, &failure);
        break;
    case OPTION_COMM:
        options->comm = argument;
        break;
    case OPTION_LIMIT:
        options->limit = options_number("--limit", argument, 1, MAX_LIMIT);
        break;
    case OPTION_LINGER:
        options->linger_ns = options_time("--linger", argument, NS_PER_S);
        break;
    case OPTION_NODE:
        options->node = argument;
        break;
    case OPTION_PROFILES:
        options->profiles = true;
        break;
    case 'F':
        options->sampling.frequency = options_number("-F", argument, 1, MOST_PROFILE_HZ);
        break;
    case ARGP_KEY_SUCCESS:
        if (options->sampling.frequency && !options->profiles)
            options_refuse("-F is for --profiles");
        break;
    case 'I':
        options->interval_ns = options_time("-I", argument, NS_PER_MS);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    if (error)
        options_refuse("%s", failure.message);
    return 0;
}

static bool still_exists(const struct identity *who, void *alive)
{
    return alive_has(alive, who);
}

static void sweep(struct server *server)
{
    uint64_t now = duration_now(CLOCK_MONOTONIC), linger_ns = server->options->linger_ns;

    if (now - server->sweep_time < linger_ns / SWEEPS_PER_LINGER)
        return;
    struct alive *alive = alive_list(server->counters->keys);

    counters_expire(server->counters, now, linger_ns, still_exists, alive);
    alive_free(alive);
    server->sweep_time = now;
}

static int add_snapshot(struct snapshot *snapshot, void *context, struct failure *failure)
{
    struct server *server = context;

    (void)failure;
    rollup_add(server->rollup, snapshot);
    counters_add(server->counters, rollup_result(server->rollup));
    rollup_clear(server->rollup);
    profiles_add(server->profiles, snapshot);
    sweep(server);
    return 0;
}

static bool take_snapshot(void *context)
{
    struct server *server = context;
    struct source *source = session_source(server->session);
    struct snapshot *snapshot;

    if (server->error)
        return false;
    int status = source->ops->next(source, &snapshot, server->failure);

    if (status < 0) {
        server->error = status;
        session_stop(server->session);
        return false;
    }
    add_snapshot(snapshot, server, server->failure);
    snapshot_free(snapshot);
    return true;
}

/* Prometheus dates a sample by its scrape, so counts up to an interval old would make rates
 * jitter. A scrape therefore ends the interval. */
static void answer_metrics(struct http_request *request, void *context)
{
    struct server *server = context;

    if (duration_now(CLOCK_MONOTONIC) - server->page_time >= PAGE_LIFE_NS &&
        take_snapshot(server)) {
        /* Replies that are still being sent keep the old page alive. */
        evbuffer_free(server->page);
        server->page = memory_check(evbuffer_new());
        prometheus_write(server->page, server->counters, server->options->node);
        server->page_time = duration_now(CLOCK_MONOTONIC);
    }
    if (server->error || evbuffer_add_buffer_reference(http_body(request), server->page))
        http_refuse(request, HTTP_STATUS_BUSY, "counting has failed");
    else
        http_reply(request, NULL, 0);
}

static void answer_health(struct http_request *request, void *context)
{
    (void)context;
    evbuffer_add_printf(http_body(request), "ok\n");
    http_reply(request, NULL, 0);
}

static void answer_index(struct http_request *request, void *context)
{
    const struct server *server = context;

    evbuffer_add_printf(http_body(request), "bpfpmu " BPFPMU_VERSION "\n/metrics\n/healthz\n%s",
                        server->profiles ? PROFILES_PATH "\n" : "");
    http_reply(request, NULL, 0);
}

static void answer_profile(struct http_request *request, void *context)
{
    profiles_answer(((struct server *)context)->profiles, request);
}

/* The first is only for --profiles. */
static const struct http_route routes[] = {
    {PROFILES_PATH, "application/octet-stream", answer_profile, .is_large = true},
    {"/metrics", PROMETHEUS_CONTENT_TYPE, answer_metrics, .is_large = true},
    {"/healthz", "text/plain", answer_health, .is_large = false},
    {"/", "text/plain", answer_index, .is_large = false},
    {0},
};

/* From inside the loop, so that whoever waits for this line can stop us cleanly at once. */
static void announce(evutil_socket_t fd, short what, void *context)
{
    const struct server *server = context;
    const struct layout *layout = server->counters->layout;
    char *url = http_url(server->http);

    (void)fd, (void)what;
    for (size_t i = 0; i < layout->note_count; i++)
        failure_warn("%s", layout->notes[i]);
    fprintf(stderr, "bpfpmu: serving %s/metrics\n", url);
    free(url);
}

static int serve(struct server *server, unsigned keys, struct failure *failure)
{
    const struct serve_options *options = server->options;
    const struct layout *layout = session_source(server->session)->layout;
    struct event_base *events = session_events(server->session);

    server->rollup = rollup_new(layout, keys);
    int error = rollup_filter(server->rollup, options->comm, failure)
                    ?: task_filter_new(&server->filter, NULL, NULL, options->comm, failure);

    if (!error)
        error = http_open(&server->http, events, &options->address, routes + !options->profiles,
                          server, failure);
    if (!error)
        error = drop_privileges(options->count.live.procfs, options->profiles, failure);
    if (error)
        return error;
    server->counters = counters_new(layout, keys, options->limit);
    if (options->profiles)
        server->profiles = profiles_new(server->session, &options->sampling, server->filter,
                                        take_snapshot, server);
    event_base_once(events, -1, EV_TIMEOUT, announce, server, NULL);
    error = session_run(server->session, options->interval_ns, add_snapshot, server, failure);
    return server->error ? server->error : error;
}

int serve_main(int argc, char **argv)
{
    const struct argp_child children[] = {{.argp = &count_argp}, {.argp = &regions_argp}, {0}};
    const struct argp argp = {
        .options = serve_option_list,
        .parser = parse_option,
        .doc = "Export counters to Prometheus at /metrics, with a health check at /healthz.",
        .children = children,
    };
    struct serve_options options = {.node = getenv("BPFPMU_NODE"),
                                    .limit = 1000,
                                    .interval_ns = NS_PER_S,
                                    .linger_ns = 120 * NS_PER_S};
    struct failure failure;
    struct server server = {
        .options = &options, .page = memory_check(evbuffer_new()), .failure = &failure};

    count_options_init(&options.count);
    options.count.live.keys = KEY_CONTAINER;
    options.count.live.leave_watchdog = true;
    options_parse(&argp, argc, argv, &options);

    unsigned keys = options.count.live.keys;

    options.count.live.keys =
        view_options_keys(&(struct view_options){.print.keys = keys, .comm = options.comm});
    if (options.profiles) {
        /* A sample takes its labels and its counts from its thread's row. */
        options.count.live.keys |= KEY_THREAD | KEY_CGROUP | KEY_CONTAINER;
        options.count.live.sampling = &options.sampling;
        options.sampling.stacks = true;
        options.sampling.frequency = options.sampling.frequency ?: PROFILE_HZ;
    }
    int error = session_open(&server.session, &options.count, &failure);

    if (!error)
        error = serve(&server, keys, &failure);
    int status = session_status(server.session, &options.count, error, &failure);

    http_close(server.http);
    profiles_free(server.profiles);
    task_filter_free(server.filter);
    evbuffer_free(server.page);
    counters_free(server.counters);
    rollup_free(server.rollup);
    session_close(server.session);
    count_options_release(&options.count);
    return status;
}
