/* The columns that a run's metric table is made from. */
#pragma once

#include "metric/metric.h"

#define IPC_TERM_PRIORITY 45 /* of cycles and instructions, where IPC and topdown say it better */

/* Both lists end with a NULL name. */
extern const struct metric plain_metrics[]; /* identity and usage */
extern const struct metric slot_metrics[];  /* topdown, at both levels */
extern const struct metric ipc_metric;

struct metric metric_for_part(const struct topdown_part *part);
struct metric metric_for_event(const struct layout *layout, size_t event);
