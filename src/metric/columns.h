/* The columns that a run's metric table is made from. */
#pragma once

#include "metric/metric.h"

#define IPC_TERM_PRIORITY 45 /* of cycles and instructions, beside IPC and topdown */

extern const struct metric plain_metrics[]; /* identity and usage; ends with a NULL name */
extern const struct metric ipc_metric;
/* The term of IPC, under whatever name the run counts it. Only comparisons show this column. */
extern const struct metric instructions_metric;

struct metric metric_for_part(const struct part *part);
struct metric metric_for_event(const struct layout *layout, size_t event);
struct metric metric_for_formula(const struct layout *layout, size_t index);
