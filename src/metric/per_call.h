/* The columns that describe one call of a region. */
#pragma once

#include "metric/metric.h"

#define PER_CALL_PREFIX "per_call."

extern const struct metric per_call_metrics[]; /* ends with a NULL name */

/* Named as the event is, without the prefix. */
struct metric per_call_metric_for_event(const struct layout *layout, size_t event);
/* Why no row of the run has one of per_call_metrics, or NULL. */
const char *per_call_missing(const struct metric *metric, const struct layout *layout);
/* Marks a value as estimated if the probes' cost, which was taken off it, is more than slight. */
struct value per_call_doubt(struct value value, double probe_cost);
