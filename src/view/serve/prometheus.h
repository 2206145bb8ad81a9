/* The counters in Prometheus's text format. */
#pragma once

#include <event2/buffer.h>

#include "view/serve/counters.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* `node` labels every series, unless it is NULL. */
void prometheus_write(struct evbuffer *page, const struct counters *counters, const char *node);
