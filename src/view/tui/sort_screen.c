/* The menu of all the columns that a list can be sorted by, on the screen or not. */

#include "base/memory.h"
#include "view/tui/bottleneck.h"
#include "view/tui/chart.h"
#include "view/tui/screens.h"

#define HEADING_WIDTH 20

struct sort_screen {
    struct screen screen;
    struct task_list *list;
    struct cursor cursor;
    size_t count;
    const struct metric *metrics[];
};

static void draw(struct screen *screen)
{
    struct sort_screen *menu = (struct sort_screen *)screen;
    struct pen pen = pen_line(0, INK_HEADING);

    pen_text(&pen, INK_PLAIN, " SORT BY");
    cursor_fit(&menu->cursor, menu->count, LINES - 2);
    for (size_t i = menu->cursor.top; i < cursor_end(&menu->cursor); i++) {
        pen = pen_line(pen.y + 1, i == menu->cursor.at ? INK_SELECTED : INK_PLAIN);
        pen_take(&pen, 1);
        pen_left(&pen, HEADING_WIDTH, INK_LABEL, menu->metrics[i]->heading);
        pen_printf(&pen, INK_PLAIN, " %s", menu->metrics[i]->help);
    }
}

static bool key(struct screen *screen, int key)
{
    struct sort_screen *menu = (struct sort_screen *)screen;
    const struct metric *metric = menu->metrics[menu->cursor.at];

    if (key != '\n')
        return cursor_key(&menu->cursor, key);
    task_list_sort(menu->list, (struct ranking_order){metric, metric->ascending});
    screen_stack_pop(screen->stack);
    return true;
}

static const struct hint hints[] = {{"Enter", "sort"}, {"Esc", "back"}, {0}};
static const struct screen_ops ops = {NULL, draw, key, NULL, hints, true};

static void offer(struct sort_screen *menu, const struct metric *metric)
{
    if (metric == menu->list->order.metric)
        menu->cursor.at = menu->count;
    menu->metrics[menu->count++] = metric;
}

void sort_screen_open(struct screen_stack *stack, struct task_list *list)
{
    const struct metric_table *table = list->metrics;
    struct sort_screen *menu =
        memory_new(1, sizeof(*menu) + (table->count + 1) * sizeof(*menu->metrics));

    menu->list = list;
    for (size_t i = 0; i < table->count; i++) {
        if (!table->metrics[i].missing)
            offer(menu, &table->metrics[i]);
    }
    if (chart_has_topdown(table))
        offer(menu, &bottleneck_metric);
    screen_stack_push(stack, &menu->screen, &ops);
}
