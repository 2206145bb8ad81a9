/* What is exported for each row: the metric table's columns as amounts that add up over time.
 * Ratios are left to PromQL. */
#pragma once

#include "metric/metric.h"
#include "view/serve/labels.h"

/* Series with the same name are neighbours in their list, and differ in their labels. */
struct series {
    char *name; /* "bpfpmu_cycles_total" */
    char *help;
    struct labels labels;
    bool is_gauge;
    const char *histogram; /* the name of the one that it is a part of, or NULL */
    bool rotates;          /* may rest on counters that share the hardware */
    /* The change over the row's interval, or a gauge's level. NaN if it isn't measured. */
    double (*read)(const struct series *series, const struct measures *measures);
    const struct metric *metric;
    size_t kind, index;
};

struct series_list {
    struct metric_table *table;
    struct series *all;
    size_t count, capacity;
};

/* Borrows the layout. */
struct series_list *series_list_new(const struct layout *layout);
void series_list_free(struct series_list *list);
/* Of a column that adds up over time, less "bpfpmu_", for the caller to free. */
char *series_name_of_column(const struct metric *metric);
