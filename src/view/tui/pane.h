/* A pane is one of the lists that share the task screen. */
#pragma once

#include "metric/metric.h"
#include "view/tui/cursor.h"
#include "view/tui/pen.h"

struct pane_place {
    int y, height; /* the heading's line, and the rows under the heading */
    bool focused;
};

/* Shares `lines` among panes that want `wants[i]` rows each. The focused pane gets most. */
void pane_share(const size_t *wants, int *heights, size_t count, size_t focus, int lines);
struct pen pane_heading(struct pane_place place);
/* A pane with no rows is one line, which says why. */
void pane_empty(struct pane_place place, const char *title, const char *why);
/* The line of item `index`. */
struct pen pane_line(struct pane_place place, const struct cursor *cursor, size_t index);
/* Right-aligned in `width` columns, followed by a gap. NAN is "-". */
void pane_number(struct pen *pen, int width, enum metric_unit unit, double number);
