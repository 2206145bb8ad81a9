/* The output of `bpfpmu list`. */
#pragma once

#include <stdio.h>

#include "doctor/diagnosis.h"

enum list_style {
    LIST_TEXT,
    LIST_JSON,
    LIST_EVENT_NAMES,
    LIST_METRIC_NAMES, /* and those of their groups */
};

struct list_request {
    const char *pattern; /* or NULL */
    enum list_style style;
};

/* Returns how many events and metrics matched. */
size_t list_print(FILE *out, const struct event_listing *listing,
                  const struct list_request *request);
