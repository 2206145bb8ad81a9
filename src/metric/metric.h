/* The one table of columns, which feeds every view, --sort, --require and the help. */
#pragma once

#include "metric/measure.h"

enum metric_unit {
    UNIT_TEXT,    /* metric_text has it */
    UNIT_ID,      /* a PID or a CPU number */
    UNIT_COUNT,   /* 1.23M */
    UNIT_NS,      /* 12.3ms */
    UNIT_PERCENT, /* 100 is one CPU */
    UNIT_SHARE,   /* 0 to 1; tables show a percentage */
    UNIT_RATIO,   /* 1.90 */
};

enum metric_group {
    GROUP_IDENTITY,
    GROUP_USAGE, /* from the scheduler: needs no PMU */
    GROUP_IPC,
    GROUP_TOPDOWN, /* of any family */
    GROUP_EVENT,
};

struct metric {
    const char *name;    /* as in JSON and CSV: "cpu_ns", "ipc", "retiring", "cpu_atom.ipc" */
    const char *heading; /* short, for tables: "%CPU" */
    const char *help;
    enum metric_unit unit;
    enum metric_group group;
    bool ascending; /* how it sorts unless told otherwise */
    /* When a table is too narrow, the highest goes first. From METRIC_OPTIONAL, it is shown only
     * on request. */
    unsigned priority;
    const char *missing; /* why no row of this run can have it, or NULL */
    int kind;            /* of core, or ALL_KINDS */
    /* In GROUP_TOPDOWN: the part's own name, and its parent's at level 2. */
    enum topdown_family family;
    const char *part, *parent;
    bool is_rare; /* few CPUs give this part, so its absence is worth no column and no mention */
    /* The rest is for metric_value and metric_text. */
    struct value (*value)(const struct metric *metric, const struct measures *measures);
    char *(*text)(const struct metric *metric, const struct row *row);
    size_t index;
    unsigned keys; /* in the table of all columns, those that give it; in a run's, the run's */
};

#define METRIC_OPTIONAL 100

/* The columns that rows of this layout have when summed by `keys`, in the order to show them:
 * identity, usage, IPC, topdown, events. On a hybrid CPU, IPC and topdown come once overall and
 * once for each kind of core. It borrows the layout. */
struct metric_table {
    const struct layout *layout;
    unsigned keys;
    struct metric *metrics;
    size_t count, capacity;
    char **names; /* those that had to be made */
    size_t name_count, name_capacity;
};

struct metric_table *metric_table_new(const struct layout *layout, unsigned keys);
void metric_table_free(struct metric_table *table);
/* By name or heading, in any letter case, with or without "_ns". NULL if there is none. */
const struct metric *metric_find(const struct metric_table *table, const char *name);
/* The columns that don't depend on the machine, one a line with its help, for the caller to free.
 */
char *metric_help(void);
/* The names of those that can be measured, joined by commas, for the caller to free. */
char *metric_names(const struct metric_table *table);

/* Of any column that isn't UNIT_TEXT. */
struct value metric_value(const struct metric *metric, const struct measures *measures);
/* The same for one column of many rows: it measures no more than that column needs. */
struct value metric_of_row(const struct metric *metric, const struct layout *layout,
                           const struct row *row, uint64_t interval_ns);
/* Of a UNIT_TEXT column: raw, untrusted bytes for the caller to free, or NULL. */
char *metric_text(const struct metric *metric, const struct row *row);

/* The "name" column: what people call a row that was summed by `keys`, such as "nginx",
 * "worker-*" or "[idle]". Raw, untrusted bytes for the caller to free; never NULL. */
char *row_name(const struct row *row, unsigned keys);
/* Its "type" in JSON: "row", "idle", "total". */
const char *row_type_name(enum row_type type);
/* Its "comm": the thread's name where the keys keep that apart, and otherwise the process's. */
const char *row_comm(const struct row *row, unsigned keys);
uint64_t row_voluntary_switches(const struct row *row);

#define METRIC_CELL_SIZE 24
#define METRIC_CELL_WIDTH 7 /* holds any ordinary value, without its mark */

/* ASCII for a table: "1.23M", "12.3ms", "38.2", or "-" if it isn't measured. Returns `cell`. */
const char *metric_format(char cell[METRIC_CELL_SIZE], enum metric_unit unit, struct value value);
/* The same for a plain amount of time. */
const char *metric_format_ns(char cell[METRIC_CELL_SIZE], uint64_t ns);
/* What follows the number: the mark of its gravest flag, or a space if it is exact. */
char metric_mark(struct value value);
