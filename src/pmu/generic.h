/* The events that the kernel names alike on every CPU, in perf's spelling. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GENERIC_MAX_NAMES 2

struct generic_event {
    char names[GENERIC_MAX_NAMES][32]; /* the usual one first; the second may be empty */
    uint32_t type;
    uint64_t config;
    const char *description;
};

/* The event of that number, from 0 until this returns false. */
bool generic_event_at(struct generic_event *event, size_t index);
/* Returns the matching one of the event's names, or NULL. */
const char *generic_event_find(struct generic_event *event, const char *name);
