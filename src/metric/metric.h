/* The one table of columns, which feeds every view, --sort, --require and the help. */
#pragma once

#include "metric/measure.h"

enum metric_unit {
    UNIT_TEXT,    /* read with metric_text */
    UNIT_ID,      /* a PID or a CPU number */
    UNIT_COUNT,   /* 1.23M */
    UNIT_NS,      /* 12.3ms */
    UNIT_PERCENT, /* 100 is one CPU */
    UNIT_SHARE,   /* 0 to 1; tables show a percentage */
    UNIT_RATIO,   /* 1.90 */
    UNIT_REAL,    /* of any size and sign: 0.0123, -4.56M */
    UNIT_BYTES,   /* 1.23M, in powers of 1,024 */
};

enum metric_group {
    GROUP_IDENTITY,
    GROUP_USAGE, /* from the scheduler: needs no PMU */
    GROUP_IPC,
    GROUP_TOPDOWN, /* of any family */
    GROUP_FORMULA, /* of -M */
    GROUP_EVENT,
    GROUP_PER_CALL, /* of a region */
};

/* What the views need to know of a column, so that none has to test its name. */
enum metric_trait {
    TRAIT_STORED = 1 << 0,        /* the member of struct usage at `index`; recordings hold it */
    TRAIT_ADDITIVE = 1 << 1,      /* adds up over time: a JSON field and a Prometheus counter */
    TRAIT_OFTEN_ZERO = 1 << 2,    /* recordings leave out a 0 */
    TRAIT_NEEDS_WAIT = 1 << 3,    /* missing if the kernel doesn't time waits */
    TRAIT_NEEDS_SPLIT = 1 << 4,   /* missing if CPU time isn't split into user and system */
    TRAIT_NEEDS_THREADS = 1 << 5, /* says nothing unless a row sums several known threads */
    TRAIT_LEADS = 1 << 6,         /* on the screen, comes before topdown */
    TRAIT_MAIN = 1 << 7,          /* usage that a comparison of runs shows unasked */
    TRAIT_COMPARED = 1 << 8,      /* usage that a comparison of recordings shows */
    TRAIT_OFF_CPU = 1 << 9,       /* a column only with --off-cpu */
    TRAIT_REGION = 1 << 10,       /* a column only of a region */
    TRAIT_LESS_PROBES = 1 << 11,  /* in a region, the probes' time has been taken off it */
};

struct metric {
    const char *name;    /* as in JSON and CSV: "cpu_ns", "ipc", "retiring", "cpu_atom.ipc" */
    const char *heading; /* short, for tables: "%CPU" */
    const char *label;   /* in a sentence: "CPU time"; NULL if the name will do */
    const char *help;
    const char *missing;     /* why no row of this run has a value, or NULL */
    const struct part *part; /* of topdown, or NULL */
    unsigned traits;         /* enum metric_trait */
    unsigned extra;          /* the enum layout_extra that gives the column, or 0 */
    enum metric_unit unit;
    enum metric_group group;
    bool ascending; /* the default order of --sort */
    /* When a table is too narrow, the highest is dropped first. From METRIC_OPTIONAL, a column is
     * shown only on request. */
    unsigned priority;
    int kind;       /* of core, or ALL_KINDS */
    unsigned level; /* the part's, or 0 */
    unsigned keys; /* as declared, the --by keys that give the column; in a table, the run's keys */
                   /* The rest is for metric_value and metric_text. */
    struct value (*value)(const struct metric *metric, const struct measures *measures);
    char *(*text)(const struct metric *metric, const struct row *row);
    size_t index;
};

#define METRIC_OPTIONAL 100

/* The columns that rows of this layout have when summed by `keys`, in the order to show them:
 * identity, usage, IPC, topdown, metrics, events. On a hybrid CPU, IPC and topdown come once
 * overall and once for each kind of core. Borrows the layout. */
struct metric_table {
    const struct layout *layout;
    unsigned keys;
    struct metric *metrics;
    size_t count, capacity;
    char **names; /* the names that were allocated */
    size_t name_count, name_capacity;
};

struct metric_table *metric_table_new(const struct layout *layout, unsigned keys);
void metric_table_free(struct metric_table *table);
/* By name or heading, in any letter case, with or without "_ns". NULL if there is none. */
const struct metric *metric_find(const struct metric_table *table, const char *name);
/* The columns that don't depend on the machine, one a line with its help, for the caller to free.
 */
char *metric_help(void);
/* The names of the columns that can be measured, joined by commas, for the caller to free. */
char *metric_names(const struct metric_table *table);

/* Whether rows of this layout have the column at all. */
bool metric_applies(const struct metric *metric, const struct layout *layout);
/* Of any column that isn't UNIT_TEXT. */
struct value metric_value(const struct metric *metric, const struct measures *measures);
/* The same for one column of many rows: skips the counters where the column needs none. */
struct value metric_of_row(const struct metric *metric, const struct layout *layout,
                           const struct row *row, uint64_t interval_ns);
/* Of a UNIT_TEXT column: raw, untrusted bytes for the caller to free, or NULL. */
char *metric_text(const struct metric *metric, const struct row *row);

#define METRIC_CELL_SIZE 24
#define METRIC_CELL_WIDTH 7 /* holds any ordinary value, without its mark */

/* ASCII for a table: "1.23M", "12.3ms", "38.2", or "-" if it isn't measured. Returns `cell`. */
const char *metric_format(char cell[METRIC_CELL_SIZE], enum metric_unit unit, struct value value);
/* The same for a plain amount of time. */
const char *metric_format_ns(char cell[METRIC_CELL_SIZE], uint64_t ns);
/* What follows the number: the mark of its gravest flag, or a space if it is exact. */
char metric_mark(struct value value);
