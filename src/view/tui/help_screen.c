/* The keys, what each column and mark means, and what this run can't measure. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "view/tui/bottleneck.h"
#include "view/tui/chart.h"
#include "view/tui/columns.h"
#include "view/tui/paragraph.h"
#include "view/tui/screens.h"
#include "view/tui/terminal.h"

#define TERM_WIDTH 20

struct help_screen {
    struct screen screen;
    struct cursor cursor;
};

/* Lays the help out line by line, and draws the lines that are in view. */
struct page {
    int line, top;
};

static const struct hint list_keys[] = {
    {"Up Down PgUp PgDn", "select a task; the selection stays on it. Home lets it go"},
    {"Enter", "open the task: functions, branches, threads, neighbours"},
    {"o", "open the task's topdown as a tree; Enter there splits a part"},
    {"/", "filter by name, PID, user, arguments or place; Esc clears"},
    {"s  < >  r", "sort: choose a column, take the next one, reverse"},
    {"H  g", "show threads; group by process, pool, comm, place or user"},
    {"T  c  1", "process tree; room for command lines; every CPU by itself"},
    {"t  z", "show running totals; start them again"},
    {"Space", "pause or go on"},
    {"d  + -", "type the interval; make it longer or shorter"},
    {"Esc  q", "go back; quit"},
    {0},
};

static const struct hint replay_keys[] = {
    {"Left Right", "step one interval"},
    {"[ ]  { }", "step ten; go to the first or the last"},
    {"@", "go to a time, such as 03:12, +30s or -10m"},
    {0},
};

static const struct hint task_keys[] = {
    {"Tab", "go to the next list"},
    {"Enter", "annotate the function or the branch; open the thread"},
    {"c  s", "the function's callers; sort the functions by %TOTAL or %SELF"},
    {"w", "where it waits off the CPU, why, and who wakes it; i there counts idle threads"},
    {"o", "sample topdown for each function, in place of counting the tasks"},
    {"n N  H", "in a function: the next or previous sample; the hottest"},
    {"Enter  r  s", "in a function: follow a jump; take new samples in; hide source"},
    {"%SELF %TOTAL", "the share of the samples that fell here; here or in its callees"},
    {"~IPC", "from samples, and approximate unless topdown is sampled"},
    {"MISSED %MISSED", "of the records of a taken branch, those that were mispredicted"},
    {"%SHARE LONGEST", "a neighbour's share of the wait; its longest time in the way"},
    {0},
};

static struct pen next_line(struct page *page, enum ink ground)
{
    int y = page->line++ - page->top;

    return pen_line(y < LINES - 1 ? y : -1, ground);
}

static void add_heading(struct page *page, const char *text)
{
    struct pen pen = next_line(page, INK_HEADING);

    pen_printf(&pen, INK_PLAIN, " %s", text);
}

static void add_entry(struct page *page, const char *term, const char *meaning)
{
    for (char *line; (line = paragraph_next_line(&meaning, COLS - TERM_WIDTH)); term = "") {
        struct pen pen = next_line(page, INK_PLAIN);

        pen_take(&pen, 1);
        pen_left(&pen, TERM_WIDTH - 2, INK_LABEL, term);
        pen_printf(&pen, INK_PLAIN, " %s", line);
        free(line);
    }
}

static void add_section(struct page *page, const char *heading, const struct hint *entries)
{
    add_heading(page, heading);
    for (; entries->key; entries++)
        add_entry(page, entries->key, entries->action);
}

static void add_notes(struct page *page, const struct screen_stack *stack)
{
    const struct timeline *timeline = &stack->timeline;
    const struct layout *layout = timeline->source->layout;
    const struct hint reasons[] = {
        {"Recording", timeline->replay},
        {"Counting", layout->target},
        {"No IPC", measure_ipc_missing(layout)},
        {"No topdown", measure_ipc_missing(layout) ? NULL : layout->topdown_missing.text},
        {"No wait", layout->wait_missing.text},
        {"No samples", stack->on_demand.sampling.message},
        {"No branches", stack->on_demand.branches.message},
        {"No neighbours", stack->on_demand.neighbours.message},
    };

    add_heading(page, "THIS RUN");
    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
        if (reasons[i].action)
            add_entry(page, reasons[i].key, reasons[i].action);
    }
    for (size_t i = 0; i < layout->note_count; i++)
        add_entry(page, "Note", layout->notes[i]);
}

static void add_column(struct page *page, const struct metric_table *table,
                       const struct metric *metric)
{
    char brief[COLUMNS_BRIEF_SIZE];
    char *term = chart_stacks(metric)
                     ? memory_printf("%s %s %s", chart_glyph(table, metric),
                                     columns_brief_heading(brief, metric), metric->heading)
                     : memory_strdup(metric->heading);

    add_entry(page, term, metric->help);
    free(term);
}

static void add_columns(struct page *page, const struct layout *layout)
{
    struct metric_table *table = metric_table_new(layout, KEY_THREAD);

    add_heading(page, "COLUMNS");
    add_entry(page, "HISTORY",
              layout->ipc_missing.text ? "%CPU in the last intervals, from 0 to 100 or its peak"
                                       : "IPC in the last intervals, from 0 to 2 or its peak");
    if (chart_has_topdown(table)) {
        add_entry(page, "TOPDOWN", "where the core's time went; each glyph is a column below");
        add_entry(page, bottleneck_metric.heading, bottleneck_metric.help);
    }
    for (size_t i = 0; i < table->count; i++) {
        if (!table->metrics[i].missing)
            add_column(page, table, &table->metrics[i]);
    }
    metric_table_free(table);
}

static void add_marks(struct page *page)
{
    add_heading(page, "MARKS");
    add_entry(page, pen_glyph("† ended", "x ended"), "the task ended in this interval");
    add_entry(page, "(idle)", "the selected task didn't run in this interval");
    add_entry(page, "- not measured", "never shown as 0");
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        char term[TERM_WIDTH];

        snprintf(term, sizeof(term), "%c %s", flag_names[i].mark, flag_names[i].name);
        add_entry(page, term, flag_names[i].meaning);
    }
}

/* Returns the number of lines. */
static int draw_page(const struct screen_stack *stack, int top)
{
    const struct timeline *timeline = &stack->timeline;
    struct page page = {.top = top};

    add_section(&page, "KEYS", list_keys);
    if (timeline->replay)
        add_section(&page, "KEYS OF A REPLAY", replay_keys);
    add_notes(&page, stack);
    add_columns(&page, timeline->source->layout);
    add_marks(&page);
    add_section(&page, "IN A TASK", task_keys);
    return page.line;
}

/* The cursor is the first line in view. */
static void draw(struct screen *screen)
{
    struct cursor *cursor = &((struct help_screen *)screen)->cursor;
    int lines = draw_page(screen->stack, (int)cursor->at);

    cursor_fit(cursor, MAX(lines - (LINES - 1), 0) + 1, LINES - 1);
}

static bool key(struct screen *screen, int key)
{
    if (key == '?' || key == 'h') {
        screen_stack_pop(screen->stack);
        return true;
    }
    return cursor_key(&((struct help_screen *)screen)->cursor,
                      key == ' ' ? TERMINAL_KEY(KEY_NPAGE) : key);
}

static const struct hint hints[] = {{"Esc", "back"}, {"Down/PgDn", "more"}, {0}};
static const struct screen_ops ops = {NULL, draw, key, NULL, hints, true};

void help_screen_open(struct screen_stack *stack)
{
    struct help_screen *help = memory_new(1, sizeof(*help));

    screen_stack_push(stack, &help->screen, &ops);
}
