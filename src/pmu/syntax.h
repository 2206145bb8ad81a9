/* The syntax of -e. Parsing looks nothing up, so it works on any machine. */
#pragma once

#include <stdint.h>

#include "base/failure.h"
#include "model/layout.h"

#define EVENT_TEXT_SIZE 128

enum event_form {
    EVENT_NAMED,      /* cycles, r1a4 */
    EVENT_OF_PMU,     /* msr/tsc/, cpu/event=0x3c,umask=0/ */
    EVENT_TRACEPOINT, /* syscalls:sys_enter_read */
};

struct event_spec {
    enum event_form form;
    char scope[EVENT_TEXT_SIZE]; /* the PMU, or the tracepoint's subsystem */
    char body[EVENT_TEXT_SIZE];  /* the name, or the terms */
    char label[EVENT_TEXT_SIZE]; /* from a name= term */
    char modifiers[8];           /* of u, k, p, G, H and D */
    unsigned group;              /* shared by the events between one pair of braces */
};

struct event_list {
    struct event_spec specs[LAYOUT_MAX_COUNTERS];
    size_t count;
};

int event_list_parse(struct event_list *list, const char *text, struct failure *failure);
int event_fail_modifier(const char *word, struct failure *failure);
/* Decimal, or hexadecimal after 0x. */
bool event_number_parse(const char *text, uint64_t *number);
/* Whether `name` is a raw code, such as r1a4. */
bool event_raw_parse(const char *name, uint64_t *code);
