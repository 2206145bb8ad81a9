#include "view/serve/http.h"

#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "base/text.h"

#define MAX_CONNECTIONS 64
#define MAX_REQUEST_BYTES 8192
#define MAX_UNSENT_BYTES (16 << 20)

/* libevent's own time limit starts again with each byte, so a trickle would never meet it. */
static const struct timeval request_time = {.tv_sec = 3}, reply_time = {.tv_sec = 10};
static const struct timeval hangup_check_time = {.tv_usec = 250000};

struct http_request {
    struct evhttp_request *request;
    const struct http_route *route;
    void (*cancel)(void *context); /* while the answer is deferred */
    void *context;
};

struct client {
    struct http_request asked; /* first, so that a request is taken for its client */
    TAILQ_ENTRY(client) link;
    struct http *http;
    struct bufferevent *stream;
    struct event *deadline;
};

struct http {
    struct event_base *events;
    struct evhttp *server;
    struct evconnlistener *listener; /* the server's */
    const struct http_route *routes;
    void *context;
    TAILQ_HEAD(, client) clients; /* the first is the one to close when there are too many */
    size_t client_count;
    struct client *arriving; /* libevent has yet to make its connection */
    struct event *arrival;
};

int http_parse_address(struct http_address *address, const char *text, struct failure *failure)
{
    char *copy = memory_strdup(text), *host = text_trim(copy), *colon = strrchr(host, ':');
    uint64_t port = 0;
    bool valid = colon && text_to_number(colon + 1, UINT16_MAX, &port);

    if (valid) {
        int bracket = *host == '[' && colon[-1] == ']';

        colon[-bracket] = '\0';
        host += bracket;
        valid = strlen(host) < sizeof(address->host) && !strpbrk(host, bracket ? "/" : "/:[]");
        snprintf(address->host, sizeof(address->host), "%s", host);
        snprintf(address->port, sizeof(address->port), "%u", (uint16_t)port);
    }
    free(copy);
    if (!valid)
        return fail_usage(failure,
                          "--listen takes ADDR:PORT, such as 127.0.0.1:9779, [::1]:9779, or :9779 "
                          "for every address; not '%s'",
                          text);
    return 0;
}

/* libevent 2.1 shows a connection only with its first whole request, but has by then long since
 * made it the argument of the stream's callbacks. */
static struct evhttp_connection *connection_of(const struct client *client)
{
    void *connection;

    bufferevent_getcb(client->stream, NULL, NULL, NULL, &connection);
    return connection;
}

static void forget_client(struct evhttp_connection *connection, void *context)
{
    struct client *client = context;

    (void)connection;
    if (client->asked.cancel)
        client->asked.cancel(client->asked.context);
    TAILQ_REMOVE(&client->http->clients, client, link);
    client->http->client_count--;
    event_free(client->deadline);
    free(client);
}

static void close_client(evutil_socket_t fd, short what, void *client)
{
    (void)fd, (void)what;
    evhttp_connection_free(connection_of(client));
}

/* Nothing is read from a client that waits for its answer, so libevent wouldn't see it leave. */
static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    struct client *client = context;
    struct pollfd socket = {.fd = bufferevent_getfd(client->stream), .events = POLLRDHUP};

    if (client->asked.cancel && !poll(&socket, 1, 0))
        evtimer_add(client->deadline, &hangup_check_time);
    else
        close_client(fd, what, client);
}

static void admit_client(evutil_socket_t fd, short what, void *context)
{
    struct http *http = context;
    struct client *client = http->arriving;

    if (!client)
        return;
    http->arriving = NULL;
    evhttp_connection_set_closecb(connection_of(client), forget_client, client);
    client->deadline = memory_check(evtimer_new(http->events, on_deadline, client));
    evtimer_add(client->deadline, &request_time);
    TAILQ_INSERT_TAIL(&http->clients, client, link);
    /* Closing the oldest, not the newest, lets a scrape through a crowd of idle connections. */
    struct client *oldest = TAILQ_FIRST(&http->clients);

    if (++http->client_count > MAX_CONNECTIONS)
        close_client(fd, what, oldest->asked.cancel ? TAILQ_NEXT(oldest, link) : oldest);
}

static struct bufferevent *new_stream(struct event_base *events, void *context)
{
    struct http *http = context;

    admit_client(-1, 0, http);
    http->arriving = memory_new(1, sizeof(*http->arriving));
    http->arriving->http = http;
    http->arriving->stream = memory_check(bufferevent_socket_new(events, -1, 0));
    event_active(http->arrival, 0, 0);
    return http->arriving->stream;
}

static struct client *client_of(struct http *http, struct evhttp_request *request)
{
    struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    struct client *client;

    if (http->arriving && http->arriving->stream == stream)
        admit_client(-1, 0, http);
    for (client = TAILQ_FIRST(&http->clients); client->stream != stream;)
        client = TAILQ_NEXT(client, link);
    return client;
}

char *http_parameter(const struct http_request *request, const char *name)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request->request));
    struct evkeyvalq parameters;

    if (evhttp_parse_query_str(query ?: "", &parameters))
        return memory_strdup("");
    char *value = memory_strdup(evhttp_find_header(&parameters, name));

    evhttp_clear_headers(&parameters);
    return value;
}

struct evbuffer *http_body(const struct http_request *request)
{
    return evhttp_request_get_output_buffer(request->request);
}

static void send_reply(struct http_request *request, int status, const char *content_type)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request->request);
    struct client *client = (struct client *)request;

    request->cancel = NULL;
    evtimer_add(client->deadline, &reply_time);
    if (evhttp_request_get_command(request->request) == EVHTTP_REQ_HEAD)
        evbuffer_drain(http_body(request), SIZE_MAX);
    evhttp_add_header(headers, "Content-Type", content_type);
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Connection", "close");
    evhttp_send_reply(request->request, status, NULL, NULL);
}

void http_reply(struct http_request *request, const void *bytes, size_t size)
{
    if (size)
        evbuffer_add(http_body(request), bytes, size);
    send_reply(request, HTTP_OK, request->route->content_type);
}

void http_refuse(struct http_request *request, enum http_status status, const char *reason)
{
    char *shown = text_for_terminal(reason);

    /* pprof shows the reason only under this header. */
    evhttp_add_header(evhttp_request_get_output_headers(request->request), "X-Go-Pprof", "1");
    evbuffer_add_printf(http_body(request), "%s\n", shown);
    free(shown);
    send_reply(request, status, "text/plain; charset=utf-8");
}

void http_defer(struct http_request *request, void (*cancel)(void *context), void *context)
{
    request->cancel = cancel;
    request->context = context;
    evtimer_add(((struct client *)request)->deadline, &hangup_check_time);
}

static size_t unsent_bytes(const struct http *http)
{
    size_t bytes = 0;

    for (const struct client *client = TAILQ_FIRST(&http->clients); client;
         client = TAILQ_NEXT(client, link))
        bytes += evbuffer_get_length(bufferevent_get_output(client->stream));
    return bytes;
}

static void answer(struct evhttp_request *request, void *context)
{
    struct http *http = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    struct client *client = client_of(http, request);
    const struct http_route *route = http->routes;

    /* Whatever else the client sends would pile up unread. */
    bufferevent_disable(client->stream, EV_READ);
    evtimer_add(client->deadline, &reply_time);
    while (route->path && (!path || strcmp(route->path, path) != 0))
        route++;
    client->asked = (struct http_request){.request = request, .route = route};
    if (!route->path)
        evhttp_send_error(request, HTTP_NOTFOUND, NULL);
    else if (route->is_large && unsent_bytes(http) > MAX_UNSENT_BYTES)
        http_refuse(&client->asked, HTTP_STATUS_BUSY, "too many replies wait to be taken");
    else
        route->answer(&client->asked, http->context);
}

static int listen_on(struct http *http, const char *host, const char *port, struct failure *failure)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    const unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE;
    struct addrinfo *found;
    int status = getaddrinfo(host, port, &hints, &found);

    if (status)
        return fail(failure, EINVAL, "can't listen on '%s': %s", host, gai_strerror(status));
    http->listener = evconnlistener_new_bind(http->events, NULL, NULL, flags, SOMAXCONN,
                                             found->ai_addr, found->ai_addrlen);
    int error = errno;

    freeaddrinfo(found);
    if (!http->listener)
        return fail(failure, error, "can't listen on %s:%s: %s; choose another with --listen", host,
                    port, strerror(error));
    memory_check(evhttp_bind_listener(http->server, http->listener));
    return 0;
}

int http_open(struct http **result, struct event_base *events, const struct http_address *address,
              const struct http_route *routes, void *context, struct failure *failure)
{
    struct http *http = memory_new(1, sizeof(*http));

    http->events = events;
    http->routes = routes;
    http->context = context;
    TAILQ_INIT(&http->clients);
    http->arrival = memory_check(event_new(events, -1, 0, admit_client, http));
    http->server = memory_check(evhttp_new(events));
    evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(http->server, MAX_REQUEST_BYTES);
    evhttp_set_max_body_size(http->server, 0);
    evhttp_set_bevcb(http->server, new_stream, http);
    evhttp_set_gencb(http->server, answer, http);

    /* An IPv6 socket takes IPv4 too, but a kernel may have been booted without IPv6. */
    int error = listen_on(http, *address->host ? address->host : "::", address->port, failure);

    if (error == -EAFNOSUPPORT && !*address->host)
        error = listen_on(http, "0.0.0.0", address->port, failure);
    if (error)
        http_close(http);
    else
        *result = http;
    return error;
}

void http_close(struct http *http)
{
    if (!http)
        return;
    admit_client(-1, 0, http);
    evhttp_free(http->server);
    event_free(http->arrival);
    free(http);
}

char *http_url(const struct http *http)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof(address);
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    getsockname(evconnlistener_get_fd(http->listener), (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    return memory_printf(strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host, port);
}
