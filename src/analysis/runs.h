/* What each of several runs of one command measured. */
#pragma once

#include "base/spread.h"
#include "metric/metric.h"
#include "model/snapshot.h"

#define RUNS_ELAPSED 0 /* the first series is the wall-clock time */

/* One metric over the runs. */
struct run_values {
    char *name;         /* as in JSON; where there are several regions, after "REGION:" */
    const char *column; /* the end of `name`, without a region */
    size_t scope;       /* where there are regions, the first that has its region's name */
    enum metric_unit unit;
    enum metric_group group;
    const char *label; /* static, or NULL */
    bool minor;        /* a table leaves the series out unless asked */
    double *values;    /* one per run; NAN where it wasn't measured */
    unsigned flags;    /* enum row_flag, of any run */
    char *missing;     /* why some run lacks it, or NULL */
};

struct runs {
    struct run_values *series;
    size_t series_count;
    size_t count;
    struct losses lost;
    struct cost cost;
};

/* What a table calls the series: "time", "CPU time", "retiring". */
const char *series_label(const struct run_values *series);

/* Has a series for the wall-clock time, and for each number that the layout's totals have.
 * Where there are regions, those numbers are theirs. Regions of one name are summed, as two builds
 * of a program each have their own. */
struct runs *runs_new(const struct layout *layout);
void runs_free(struct runs *runs);
/* `run` is the sum of one run's intervals. */
void runs_add(struct runs *runs, const struct snapshot *run, uint64_t elapsed_ns);
/* The index of a series, by its label or any name that its column goes by. -1 if there is none. */
int runs_find(const struct runs *runs, const struct layout *layout, const char *name);
/* Returns how many runs measured the series. With none, all of `spread` is NAN. */
size_t runs_spread(const struct runs *runs, size_t series, struct spread *spread);
