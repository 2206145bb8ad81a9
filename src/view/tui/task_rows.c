#include "view/tui/task_rows.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "view/tui/bottleneck.h"
#include "view/tui/chart.h"

#define GUTTER 1 /* holds the mark of a task that has ended */

struct line {
    const struct task_list *list;
    const struct measures *measures;
    bool brief;
    enum ink ink;
};

struct columns task_rows_columns(const struct task_list *list)
{
    return columns_fit(&(struct columns_request){
        .metrics = list->metrics,
        .sorted = list->order.metric,
        .width = COLS - GUTTER,
        .id_digits = list->id_digits,
        .without_topdown = list->topdown_missing,
        .one_process = list->within && list->within->who.pid,
        .is_tree = list->tree,
        .wants_commands = list->wants_commands,
    });
}

static void draw_history(struct pen pen, const struct task_list *list, const struct row *row)
{
    double levels[TREND_LENGTH];
    size_t count = MIN(pen_room(&pen), TREND_LENGTH);

    trend_get(list->trend, row, list->timeline->number, levels, count);
    chart_history(pen, levels, count);
}

static const char *heading_of(const struct column *column, const char *title)
{
    if (column->type == COLUMN_NAME)
        return title;
    if (column->type == COLUMN_HISTORY)
        return column->width > 9 ? "HISTORY" : "HIST";
    return column->type == COLUMN_BAR ? "TOPDOWN" : column->metric->heading;
}

static bool starts_with_gap(const struct column *column)
{
    return column->type == COLUMN_HISTORY || column->type == COLUMN_TEXT ||
           column->type == COLUMN_BOTTLENECK;
}

static void draw_heading(struct pen field, const struct task_list *list,
                         const struct column *column, const char *text)
{
    if (column->metric == list->order.metric && field.ground == INK_HEADING)
        field.ground = INK_SORTED;
    pen_take(&field, starts_with_gap(column) && pen_room(&field) > pen_width(text) + 1);
    if (column->type == COLUMN_NUMBER)
        pen_right(&field, pen_room(&field) - 1, INK_LABEL, text);
    else
        pen_left(&field, MIN(pen_width(text), pen_room(&field) - 1), INK_LABEL, text);
    if (column->metric == list->order.metric)
        pen_text(&field, INK_LABEL,
                 list->order.ascending ? pen_glyph("▲", "^") : pen_glyph("▼", "v"));
}

static void draw_number(struct pen field, const struct line *line, const struct metric *metric)
{
    struct value value = metric_value(metric, line->measures);
    enum ink ink = chart_value_ink(value, line->ink);
    char cell[METRIC_CELL_SIZE], mark[] = {metric_mark(value), '\0'};

    if (metric->group == GROUP_IDENTITY && value.missing)
        return;
    metric_format(cell, metric->unit, value);
    if (line->brief && chart_stacks(metric) && metric->unit == UNIT_SHARE && !value.missing)
        snprintf(cell, sizeof(cell), "%.0f", 100 * value.number);
    /* A wide number loses its decimals rather than its end. */
    if (!value.missing && (int)strlen(cell) >= pen_room(&field) && strchr(cell, '.')) {
        char *unit;
        double number = strtod(cell, &unit);
        char shorter[METRIC_CELL_SIZE];

        snprintf(shorter, sizeof(shorter), "%.0f%.3s", number, unit);
        memcpy(cell, shorter, sizeof(cell));
    }
    if (ink == INK_PLAIN && chart_stacks(metric))
        ink = chart_ink(line->list->metrics, metric);
    pen_right(&field, pen_room(&field) - 1, ink, cell);
    pen_text(&field, ink, mark);
}

static void draw_text(struct pen field, const struct line *line, const struct column *column)
{
    const struct row *row = line->measures->row;
    const char *state = row->who.ended ? " (ended)" : row == line->list->absent ? " (idle)" : "";
    char *text = metric_text(column->metric, row);
    char *branches = line->list->tree && column->type == COLUMN_NAME
                         ? process_tree_branches(line->list->tree, row)
                         : NULL;

    if (branches)
        pen_tail(&field, MIN(pen_width(branches), pen_room(&field) - ROW_COMM_SIZE / 2), INK_FAINT,
                 branches);
    free(branches);
    int room = pen_room(&field) - 1, width = text ? pen_width(text) : 0;

    if (text && *text == '/' && !column->metric->extra)
        pen_tail(&field, MIN(width, room), line->ink, text);
    else if (text)
        pen_left(&field, MIN(width, room), line->ink, text);
    if (column->type == COLUMN_NAME && width + pen_width(state) <= room)
        pen_text(&field, line->ink, state);
    free(text);
}

static void draw_cell(struct pen field, const struct line *line, const struct column *column)
{
    const char *words;

    pen_take(&field, starts_with_gap(column));
    switch (column->type) {
    case COLUMN_NUMBER:
        draw_number(field, line, column->metric);
        break;
    case COLUMN_TEXT:
    case COLUMN_NAME:
        draw_text(field, line, column);
        break;
    case COLUMN_HISTORY:
        draw_history(pen_take(&field, pen_room(&field) - 1), line->list, line->measures->row);
        break;
    case COLUMN_BAR:
        chart_topdown(pen_take(&field, pen_room(&field) - 1), line->list->metrics, line->measures,
                      ALL_KINDS);
        break;
    case COLUMN_BOTTLENECK:
        words = bottleneck_words(line->measures);
        pen_text(&field, line->ink, words ? words : "");
        break;
    }
}

static unsigned draw_row(struct pen pen, const struct task_list *list,
                         const struct columns *columns, const struct row *row)
{
    bool is_faint = row->who.ended || row == list->absent || row->type != ROW_TASK;
    struct measures measures;
    struct line line = {list, &measures, columns->brief, is_faint ? INK_FAINT : INK_PLAIN};

    measure_row(&measures, list->sums->layout, row, list->sums->interval_ns);
    pen_left(&pen, GUTTER, INK_PLAIN, row->who.ended ? pen_glyph("†", "x") : "");
    for (size_t i = 0; i < columns->count; i++) {
        if (columns->items[i].width)
            draw_cell(pen_take(&pen, columns->items[i].width), &line, &columns->items[i]);
    }
    return measures.flags;
}

unsigned task_rows_draw(struct task_list *list, int y, int height, const char *title, bool focused)
{
    struct columns columns = task_rows_columns(list);
    struct pen pen = pen_line(y, focused ? INK_HEADING : INK_UNFOCUSED);
    struct cursor *cursor = &list->cursor;
    unsigned flags = 0;

    pen_take(&pen, GUTTER);
    for (struct column *column = columns.items; column < columns.items + columns.count; column++) {
        bool brief = columns.brief && column->type == COLUMN_NUMBER && chart_stacks(column->metric);
        char text[COLUMNS_BRIEF_SIZE];

        if (column->width)
            draw_heading(pen_take(&pen, column->width), list, column,
                         brief ? columns_brief_heading(text, column->metric)
                               : heading_of(column, title));
    }
    cursor_fit(cursor, list->count, height);
    for (size_t i = cursor->top; i < cursor_end(cursor); i++)
        flags |= draw_row(pen_line(++y, focused && i == cursor->at ? INK_SELECTED : INK_PLAIN),
                          list, &columns, list->rows[i]);
    free(columns.items);
    return flags;
}
