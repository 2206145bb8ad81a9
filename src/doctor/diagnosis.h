/* What `bpfpmu doctor` finds. Both lists own their strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/name_list.h"
#include "base/reason.h"
#include "base/warnings.h"

enum check_status {
    CHECK_OK,
    CHECK_LIMITED,
    CHECK_MISSING,
    CHECK_UNTRIED, /* an earlier gap stood in the way */
};

/* A process with perf events open. */
struct holder {
    int pid;
    char *comm; /* raw, untrusted bytes */
};

struct check {
    const char *name; /* static */
    char *pmu;        /* the kind of core that it is about, or NULL */
    enum check_status status;
    long value; /* what a script would compare, such as the counters free; or -1 */
    long total; /* what `value` is a part of, or -1 */
    char *detail, *remedy;
    struct holder *holders;
    size_t holder_count, holder_capacity;
};

struct diagnosis {
    struct check *checks;
    size_t count, capacity;
    bool can_count;
};

struct listed_event {
    char *name, *pmu;
    char *description; /* or NULL */
    bool has_code;     /* a tracepoint's isn't looked up */
    uint32_t type;
    uint64_t config, config1;
    const struct reason *missing; /* static; why it can't be counted here, or NULL */
};

struct listed_metric {
    char *name, *pmu, *description, *unit, *expression;
    struct names groups;
    char *missing; /* why no task can have it here, or NULL */
};

struct event_listing {
    struct listed_event *events;
    size_t count, capacity;
    struct listed_metric *metrics;
    size_t metric_count, metric_capacity;
    struct warnings warnings; /* what couldn't be tried or listed */
};

/* Returns the check, which stays put until the next is added. */
struct check *diagnosis_add(struct diagnosis *diagnosis, const char *name, const char *pmu,
                            enum check_status status, const char *detail_format, ...)
    __attribute__((format(printf, 5, 6)));
void diagnosis_release(struct diagnosis *diagnosis);

struct listed_event *event_listing_add(struct event_listing *listing, const char *name,
                                       const char *pmu);
void event_listing_release(struct event_listing *listing);
