/* One task's topdown as a tree. Live, the screen borrows the counters to split one part further. */
#include <stdlib.h>
#include <string.h>

#include "analysis/drill_down.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/tui/chart.h"
#include "view/tui/paragraph.h"
#include "view/tui/screens.h"
#include "view/tui/summary.h"

#define NAME_WIDTH 34
#define INDENT 2
#define BAR_WIDTH 20

struct tree_screen {
    struct screen screen;
    struct task_ref *task;
    char *name;
    char *split;           /* the part whose children are counted, or NULL */
    struct source *detail; /* live: what counts them */
    struct failure failure;
    struct metric_table *table; /* NULL after a failure */
    const struct metric **lines;
    size_t line_count;
    struct row *sum;
    uint64_t interval_ns;
    struct cursor cursor;
};

static const char *parent_of(const struct metric_table *table, const struct metric *metric)
{
    if (metric->part)
        return metric->part->parent ? metric->part->parent->name : NULL;
    return table->layout->metrics[metric->index].parent;
}

static void list_below(struct tree_screen *tree, const char *parent, unsigned level)
{
    const struct metric_table *table = tree->table;

    for (const struct metric *metric = table->metrics; metric < table->metrics + table->count;
         metric++) {
        if (metric->level != level || metric->kind != ALL_KINDS ||
            (metric->part && metric->missing) || !text_equal(parent_of(table, metric), parent))
            continue;
        if (tree->line_count == table->count)
            return;
        tree->lines[tree->line_count++] = metric;
        list_below(tree, metric->part ? metric->part->name : metric->name, level + 1);
    }
}

/* Keys can come before the next drawing, so the cursor must be on a line at once. */
static void select_part(struct tree_screen *tree, const char *part)
{
    for (size_t i = 0; i < tree->line_count; i++)
        if (text_equal(tree->lines[i]->name, part))
            tree->cursor.at = i;
    cursor_fit(&tree->cursor, tree->line_count, (int)tree->cursor.page);
}

static void forget(struct tree_screen *tree)
{
    metric_table_free(tree->table);
    free(tree->lines);
    free(tree->sum);
    if (tree->detail)
        tree->detail->ops->close(tree->detail);
    tree->table = NULL;
    tree->lines = NULL;
    tree->sum = NULL;
    tree->detail = NULL;
    tree->line_count = tree->interval_ns = 0;
}

static void add_snapshot(struct tree_screen *tree, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->row_count; i++)
        if (task_ref_covers(tree->task, snapshot->rows[i]))
            row_add(tree->sum, snapshot->rows[i], snapshot->layout);
    tree->interval_ns += snapshot->interval_ns;
}

/* Live, the counts start again. */
static void open_tree(struct tree_screen *tree, const char *part)
{
    struct source *source = tree->screen.stack->timeline.source;
    char *split = memory_strdup(part); /* which may belong to the old layout */

    forget(tree);
    free(tree->split);
    tree->split = split;
    if (source->ops->open_detail &&
        source->ops->open_detail(source, &tree->detail, tree->task->who.pid, split, &tree->failure))
        return;
    const struct layout *layout = tree->detail ? tree->detail->layout : source->layout;

    tree->table = metric_table_new(layout, 0);
    tree->lines = memory_new(tree->table->count, sizeof(*tree->lines));
    tree->sum = row_new(layout, ROW_TOTAL);
    tree->sum->who.pid = tree->task->who.pid;
    list_below(tree, NULL, 1);
    select_part(tree, split);
    if (tree->detail) {
        tree->cursor.follows = false;
        return;
    }
    struct snapshot shown = timeline_shown(&tree->screen.stack->timeline);

    add_snapshot(tree, &shown);
}

static void update(struct screen *screen)
{
    struct tree_screen *tree = (struct tree_screen *)screen;
    struct snapshot *snapshot;

    if (screen->stack->timeline.replay) {
        open_tree(tree, NULL);
    } else if (tree->detail &&
               tree->detail->ops->next(tree->detail, &snapshot, &tree->failure) > 0) {
        add_snapshot(tree, snapshot);
        snapshot_free(snapshot);
    }
}

static void draw_line(struct pen pen, const struct metric *metric, const struct measures *measures)
{
    struct value value = metric_value(metric, measures);
    int indent = 1 + INDENT * (int)(metric->level - 1);

    pen_take(&pen, indent);
    pen_left(&pen, NAME_WIDTH - indent, INK_STRONG, metric->name);
    struct pen figure = pen_take(&pen, METRIC_CELL_WIDTH + 2);

    chart_figure(&figure, metric->unit, value);
    if (!value.missing && metric->unit == UNIT_SHARE)
        chart_meter(pen_take(&pen, BAR_WIDTH), value.number);
    pen_printf(&pen, INK_FAINT, " %s", value.missing ?: metric->help);
}

static int draw_notes(int y, const struct tree_screen *tree, const struct measures *measures)
{
    const struct layout *layout = measures->layout;
    char *advice = drill_down_advice(measures);

    if (advice)
        y = paragraph_draw(y, INK_STRONG, advice);
    free(advice);
    if (!tree->line_count)
        y = paragraph_draw(y, INK_WARNING, measure_topdown_missing(layout) ?: MEASURE_NO_PART);
    for (size_t i = 0; i < layout->note_count; i++)
        y = paragraph_draw(y, INK_FAINT, layout->notes[i]);
    return y;
}

static void draw(struct screen *screen)
{
    struct tree_screen *tree = (struct tree_screen *)screen;
    char *title = memory_printf("Topdown of %s", tree->name);
    int y = summary_title(0, &screen->stack->timeline, title);
    struct measures measures;

    free(title);
    if (!tree->table) {
        paragraph_draw(y, INK_WARNING, tree->failure.message);
        return;
    }
    measure_row(&measures, tree->table->layout, tree->sum, tree->interval_ns);
    y = draw_notes(y, tree, &measures);
    if (!tree->cursor.follows)
        select_part(tree, drill_down(&measures).part);
    cursor_fit(&tree->cursor, tree->line_count, LINES - 1 - y);
    for (size_t i = tree->cursor.top; i < cursor_end(&tree->cursor); i++)
        draw_line(pen_line(y++, i == tree->cursor.at ? INK_SELECTED : INK_PLAIN), tree->lines[i],
                  &measures);
}

static bool key(struct screen *screen, int key)
{
    struct tree_screen *tree = (struct tree_screen *)screen;

    if (key == 'z' && tree->detail)
        open_tree(tree, tree->split);
    else if (key != '\n' || !tree->line_count)
        return cursor_key(&tree->cursor, key) && (tree->cursor.follows = true);
    else if (!tree->detail)
        screen_stack_say(screen->stack, "A recording has only what --td-part split");
    else
        open_tree(tree, tree->lines[tree->cursor.at]->name);
    return true;
}

static void release(struct screen *screen)
{
    struct tree_screen *tree = (struct tree_screen *)screen;

    forget(tree);
    on_demand_return_counters(&screen->stack->on_demand);
    task_ref_free(tree->task);
    free(tree->name);
    free(tree->split);
}

static const struct hint hints[] = {{"Esc", "back"}, {"Enter", "split"}, {"z", "restart"}, {0}};
static const struct screen_ops ops = {update, draw, key, release, hints, false};

void tree_screen_open(struct screen_stack *stack, const struct row *row, unsigned keys)
{
    struct tree_screen *tree = memory_new(1, sizeof(*tree));
    struct measures measures;

    tree->task = task_ref_new(row, keys);
    tree->name = row_name(row, keys);
    measure_row(&measures, stack->timeline.source->layout, row, 0);
    struct drill_step step = drill_down(&measures);

    screen_stack_push(stack, &tree->screen, &ops);
    on_demand_borrow_counters(&stack->on_demand);
    /* One level below what the list has. */
    open_tree(tree, step.part);
}
