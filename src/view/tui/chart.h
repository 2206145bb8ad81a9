/* Bars, histories and figures. Every part of a bar has a glyph of its own, so none needs colour. */
#pragma once

#include "metric/metric.h"
#include "view/tui/pen.h"

/* Whether bars stack the metric: a topdown part of level 1 that this run measures. */
bool chart_stacks(const struct metric *metric);
bool chart_has_topdown(const struct metric_table *table);
/* The glyph and the ink of a metric that is stacked. */
const char *chart_glyph(const struct metric_table *table, const struct metric *metric);
enum ink chart_ink(const struct metric_table *table, const struct metric *metric);

/* Each chart fills the pen. `kind` is a kind of core, or ALL_KINDS. */
void chart_topdown(struct pen pen, const struct metric_table *table,
                   const struct measures *measures, int kind);
void chart_meter(struct pen pen, double share);
/* Levels run from 0 to 1, and NAN leaves a gap. */
void chart_history(struct pen pen, const double *levels, size_t count);

/* The ink that tells exact, inexact, doubtful and unmeasured values apart. */
enum ink chart_value_ink(struct value value, enum ink exact);
/* In running text: "38.2%~". */
void chart_figure(struct pen *pen, enum metric_unit unit, struct value value);
