/* A read-only HTTP server that shares its loop with counting, so no client may hold it up or make
 * it grow: requests, connections, time and unsent replies are all bounded. */
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>

#include "base/failure.h"

struct http_route {
    const char *path, *content_type;
    /* Appends the reply to `body`. Returns false if there is none to give. */
    bool (*write)(struct evbuffer *body, void *context);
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
