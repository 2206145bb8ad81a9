#include "doctor/diagnosis.h"

#include <stdlib.h>

#include "base/memory.h"

struct check *diagnosis_add(struct diagnosis *diagnosis, const char *name, const char *pmu,
                            enum check_status status, const char *detail_format, ...)
{
    struct check *check = memory_append(diagnosis->checks, diagnosis->count, diagnosis->capacity);
    *check = (struct check){.name = name,
                            .pmu = memory_strdup(pmu),
                            .status = status,
                            .value = -1,
                            .total = -1,
                            .detail = memory_printf_arguments(detail_format)};
    return check;
}

void diagnosis_release(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->count; i++) {
        for (size_t h = 0; h < diagnosis->checks[i].holder_count; h++)
            free(diagnosis->checks[i].holders[h].comm);
        free(diagnosis->checks[i].holders);
        free(diagnosis->checks[i].pmu);
        free(diagnosis->checks[i].detail);
        free(diagnosis->checks[i].remedy);
    }
    free(diagnosis->checks);
}

struct listed_event *event_listing_add(struct event_listing *listing, const char *name,
                                       const char *pmu)
{
    struct listed_event *event = memory_append(listing->events, listing->count, listing->capacity);
    *event = (struct listed_event){.name = memory_strdup(name), .pmu = memory_strdup(pmu)};
    return event;
}

void event_listing_release(struct event_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->events[i].name);
        free(listing->events[i].pmu);
        free(listing->events[i].description);
    }
    for (size_t i = 0; i < listing->metric_count; i++) {
        struct listed_metric *metric = &listing->metrics[i];

        free(metric->name);
        free(metric->pmu);
        free(metric->description);
        free(metric->unit);
        free(metric->expression);
        free(metric->missing);
        names_release(&metric->groups);
    }
    free(listing->metrics);
    free(listing->events);
    warnings_release(&listing->warnings);
}
