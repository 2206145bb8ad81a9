/* Which columns of the task list fit the screen, and how wide each is. */
#pragma once

#include "metric/metric.h"

enum column_type {
    COLUMN_NUMBER,
    COLUMN_TEXT,
    COLUMN_NAME,
    COLUMN_HISTORY,
    COLUMN_BAR,
    COLUMN_BOTTLENECK,
};

struct column {
    enum column_type type;
    const struct metric *metric; /* NULL for the history and the bar */
    int width;                   /* with the column that holds its mark; 0 if it didn't fit */
};

struct columns {
    struct column *items;
    size_t count;
    bool brief; /* level 1 has short headings, and whole percentages */
};

struct columns_request {
    const struct metric_table *metrics;
    const struct metric *sorted; /* is always shown */
    int width, id_digits;
    bool without_topdown;
    bool one_process;    /* so the PID would only repeat */
    bool is_tree;        /* so names are indented */
    bool wants_commands; /* before most other columns */
};

/* The caller frees `items`. */
struct columns columns_fit(const struct columns_request *request);

#define COLUMNS_BRIEF_SIZE 5
/* "RET" for "%RETIRE". Returns `text`. */
const char *columns_brief_heading(char text[COLUMNS_BRIEF_SIZE], const struct metric *metric);
