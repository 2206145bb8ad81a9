/* A read-only HTTP server that shares its loop with counting, so no client may hold it up or make
 * it grow: requests, connections, time and unsent replies are all bounded. */
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>

#include "base/failure.h"

enum http_status {
    HTTP_STATUS_BAD_REQUEST = 400,
    HTTP_STATUS_FAILED = 500,
    HTTP_STATUS_BUSY = 503,
};

struct http_request;

struct http_route {
    const char *path, *content_type;
    /* Calls one of http_reply, http_refuse and http_defer. */
    void (*answer)(struct http_request *request, void *context);
    bool is_large; /* so it is refused while many replies wait to be taken */
};

struct http_address {
    char host[256]; /* empty for every address */
    char port[6];
};

struct http;

/* "127.0.0.1:9779", "[::1]:9779", "localhost:9779", or ":9779" for every address. */
int http_parse_address(struct http_address *address, const char *text, struct failure *failure);

/* `routes` ends with a NULL path, and must outlive the server. The caller blocks SIGPIPE. */
int http_open(struct http **http, struct event_base *events, const struct http_address *address,
              const struct http_route *routes, void *context, struct failure *failure);
void http_close(struct http *http);
/* "http://127.0.0.1:9779", with the port that the kernel chose for 0, for the caller to free. */
char *http_url(const struct http *http);

/* Of the query, for the caller to free, or NULL. */
char *http_parameter(const struct http_request *request, const char *name);
/* What is put here comes before the bytes of http_reply. */
struct evbuffer *http_body(const struct http_request *request);
/* Both end the request. */
void http_reply(struct http_request *request, const void *bytes, size_t size);
void http_refuse(struct http_request *request, enum http_status status, const char *reason);
/* Keeps the request for a later answer. If its client goes first, `cancel` is called instead. */
void http_defer(struct http_request *request, void (*cancel)(void *context), void *context);
