/* The first screen: the machine's summary, and the list of tasks. */
#include <stdlib.h>

#include "base/memory.h"
#include "metric/rollup.h"
#include "view/tui/cpu_bars.h"
#include "view/tui/pen.h"
#include "view/tui/screens.h"
#include "view/tui/summary.h"
#include "view/tui/task_rows.h"
#include "view/tui/terminal.h"

#define LINES_FOR_A_CPU_LINE 8
#define LEAST_LIST_LINES 8

struct top_screen {
    struct screen screen;
    struct task_list *list;
    unsigned keys_before_threads;
    bool shows_every_cpu;
};

static const unsigned groupings[] = {KEY_PROCESS, KEY_POOL,      KEY_COMM,
                                     KEY_CGROUP,  KEY_CONTAINER, KEY_USER};

static void update(struct screen *screen)
{
    task_list_update(((struct top_screen *)screen)->list);
}

static void draw_scope(struct pen pen, const struct task_list *list)
{
    const struct layout *layout = list->sums->layout;
    const char *joint = " by ";

    if (*list->filter)
        pen_printf(&pen, INK_INEXACT, "%zu of %zu match '%s'  ", list->matches,
                   list->sums->row_count, list->filter);
    pen_text(&pen, INK_LABEL, "Counting ");
    pen_text(&pen, INK_PLAIN, layout->target ? layout->target : "tasks");
    for (unsigned bit = 0; rollup_key_name(bit); bit++) {
        if (list->keys & (1U << bit)) {
            pen_printf(&pen, INK_PLAIN, "%s%s", joint, rollup_key_name(bit));
            joint = " and ";
        }
    }
    if (list->tree)
        pen_text(&pen, INK_PLAIN, ", summed as a tree");
    if (layout->user_only || layout->kernel_only)
        pen_printf(&pen, INK_PLAIN, ", %s only", layout->user_only ? "user" : "kernel");
    if (list->comm)
        pen_printf(&pen, INK_PLAIN, ", --comm %s", list->comm);
}

static int draw_scope_and_cost(int y, const struct task_list *list)
{
    const struct cost *cost = &list->sums->cost;
    struct pen pen = pen_line(y, INK_PLAIN);
    char text[64] = "";

    if (cost->resident_bytes && list->sums->interval_ns)
        snprintf(text, sizeof(text), " %.1f%% CPU, %.0f MB",
                 100.0 * (double)(cost->loader_cpu_ns + cost->bpf_ns) /
                     (double)list->sums->interval_ns,
                 (double)(cost->resident_bytes + cost->kernel_bytes) / 1e6);
    draw_scope(pen_take(&pen, *text ? COLS - pen_width(text) - 9 : COLS), list);
    pen_text(&pen, INK_LABEL, *text ? " Own cost" : "");
    pen_text(&pen, INK_PLAIN, text);
    return y + 1;
}

/* What each mark means, or only its name if that wouldn't fit. */
static void draw_marks(struct pen pen, unsigned flags)
{
    int width = 0;

    for (size_t i = 0; i < FLAG_COUNT; i++) {
        if (flags & flag_names[i].flag)
            width += pen_width(flag_names[i].name) + pen_width(flag_names[i].meaning) +
                     pen_width("~ :   ");
    }
    bool fits = width <= pen_room(&pen);

    for (size_t i = 0; i < FLAG_COUNT; i++) {
        if (flags & flag_names[i].flag)
            pen_printf(&pen, INK_INEXACT, "%c %s%s%s  ", flag_names[i].mark, flag_names[i].name,
                       fits ? ": " : "", fits ? flag_names[i].meaning : "");
    }
}

/* Says what was lost, and explains the marks of the header and of the rows in view. */
static void draw_caveats(int y, const struct snapshot *sums, unsigned row_flags)
{
    struct pen pen = pen_line(y, INK_PLAIN);
    struct measures total;

    measure_row(&total, sums->layout, sums->total, sums->interval_ns);
    if (sums->lost.tasks)
        pen_text(&pen, INK_WARNING, "Too many tasks: some are in [unattributed]  ");
    if (sums->lost.cgroups)
        pen_text(&pen, INK_WARNING, "Some cgroups have no path or container  ");
    if (sums->lost.command_lines)
        pen_text(&pen, INK_WARNING, "Too many execs: some tasks have no command line  ");
    draw_marks(pen, total.flags | row_flags);
}

static void draw(struct screen *screen)
{
    const struct top_screen *top = (struct top_screen *)screen;
    struct task_list *list = top->list;
    const struct timeline *timeline = list->timeline;
    const struct layout *layout = timeline->source->layout;
    char *title = memory_printf("bpfpmu  %s %s, %u CPU%s", layout->arch ? layout->arch : "",
                                layout->cpu_model ? layout->cpu_model : "", layout->cpu_count,
                                layout->cpu_count == 1 ? "" : "s");
    int y = summary_title(0, timeline, title), caveats_y;

    free(title);
    y = summary_usage(y, list, layout->cpu_count);
    y = cpu_bars_draw(y, timeline->snapshot,
                      top->shows_every_cpu ? LINES - y - LEAST_LIST_LINES
                                           : LINES / LINES_FOR_A_CPU_LINE);
    y = summary_steady_topdown(y, list);
    caveats_y = draw_scope_and_cost(y, list);
    /* A reason that may come and go is in the topdown's place, so that the list never moves. */
    y = measure_ipc_missing(layout) || measure_topdown_missing(layout)
            ? summary_missing(caveats_y + 1, list)
            : caveats_y + 1;
    draw_caveats(caveats_y, list->sums, task_rows_draw(list, y, LINES - y - 2, "NAME", true));
    if (!list->count) {
        struct pen pen = pen_line(y + 1, INK_PLAIN);

        pen_text(&pen, INK_FAINT,
                 !timeline->snapshot ? " Counting..."
                 : *list->filter     ? " Nothing that ran matches. Esc clears the filter."
                                     : " Nothing ran in this interval.");
    }
}

static bool regroup(struct top_screen *top, unsigned keys, bool as_tree)
{
    struct screen_stack *stack = top->screen.stack;
    struct failure failure;

    keys |= as_tree ? 0 : top->screen.stack->timeline.keys & KEY_CPU;
    if (rollup_check_keys(stack->timeline.source, keys, &failure)) {
        screen_stack_say(stack, "%s", failure.message);
        return false;
    }
    task_list_regroup(top->list, keys, as_tree);
    return true;
}

static void next_grouping(struct top_screen *top)
{
    size_t next = 0;

    for (size_t i = 0; i < ARRAY_SIZE(groupings); i++) {
        if (groupings[i] == (top->list->keys & ~KEY_CPU))
            next = i + 1;
    }
    for (size_t i = 0; i < ARRAY_SIZE(groupings); i++) {
        if (regroup(top, groupings[(next + i) % ARRAY_SIZE(groupings)], false)) {
            screen_stack_hush(top->screen.stack);
            break;
        }
    }
}

static void toggle_threads(struct top_screen *top)
{
    unsigned keys = top->list->keys;

    if (keys & KEY_THREAD)
        regroup(top, top->keys_before_threads, false);
    else if (regroup(top, KEY_THREAD, false))
        top->keys_before_threads = keys;
}

static void sort_by_next_column(struct task_list *list, int step)
{
    struct columns columns = task_rows_columns(list);
    size_t at = 0;

    while (at < columns.count && columns.items[at].metric != list->order.metric)
        at++;
    for (at += step; at < columns.count; at += step) {
        const struct metric *metric = columns.items[at].metric;

        if (metric && columns.items[at].width) {
            task_list_sort(list, (struct ranking_order){metric, metric->ascending});
            break;
        }
    }
    free(columns.items);
}

static void filter_typed(enum prompt_event event, const char *text, void *list)
{
    task_list_filter(list, event == PROMPT_CANCELLED ? "" : text);
}

static void open_selected(struct top_screen *top,
                          void (*open)(struct screen_stack *, const struct row *, unsigned))
{
    const struct row *row = task_list_choose(top->list);

    if (row && row->type == ROW_TASK)
        open(top->screen.stack, row, top->list->keys);
    else if (row)
        screen_stack_say(top->screen.stack, "That line isn't a task.");
}

static bool key(struct screen *screen, int key)
{
    struct top_screen *top = (struct top_screen *)screen;
    struct task_list *list = top->list;

    switch (key) {
    case '\n':
        open_selected(top, task_screen_open);
        return true;
    case 'o':
        open_selected(top, tree_screen_open);
        return true;
    case '/':
    case TERMINAL_KEY(KEY_F(3)):
    case TERMINAL_KEY(KEY_F(4)):
        prompt_open(&screen->stack->prompt, "Filter", list->filter, filter_typed, list);
        return true;
    case TERMINAL_ESCAPE:
        if (*list->filter)
            task_list_filter(list, "");
        else
            task_list_key(list, TERMINAL_KEY(KEY_HOME));
        return true;
    case 's':
    case TERMINAL_KEY(KEY_F(6)):
        sort_screen_open(screen->stack, list);
        return true;
    case '<':
    case '>':
        sort_by_next_column(list, key == '<' ? -1 : 1);
        return true;
    case 'r':
    case 'I':
        task_list_sort(list, (struct ranking_order){list->order.metric, !list->order.ascending});
        return true;
    case 'H':
        toggle_threads(top);
        return true;
    case 'T':
    case 'V':
    case TERMINAL_KEY(KEY_F(5)):
        regroup(top, KEY_PROCESS, !list->tree);
        return true;
    case 'c':
        list->wants_commands = !list->wants_commands;
        if (!(list->sums->layout->extras & EXTRA_COMMAND_LINE))
            screen_stack_say(screen->stack, "It was recorded without --cmdline.");
        return true;
    case '1':
        top->shows_every_cpu = !top->shows_every_cpu;
        return true;
    case 'g':
        next_grouping(top);
        return true;
    default:
        return task_list_key(list, key);
    }
}

static void release(struct screen *screen)
{
    task_list_free(((struct top_screen *)screen)->list);
}

static const struct hint hints[] = {
    {"Enter", "open"},
    {"/", "filter"},
    {"s", "sort"},
    {"H", "threads"},
    {"g", "group"},
    {"t", "totals"},
    {"Space", "pause"},
    {"d", "interval"},
    {"r", "reverse"},
    {"o", "topdown"},
    {"T", "tree"},
    {"c", "command"},
    {0},
};

static const struct screen_ops ops = {update, draw, key, release, hints, false};

int top_screen_open(struct screen_stack *stack, const struct tui_options *options,
                    struct failure *failure)
{
    struct top_screen *top = memory_new(1, sizeof(*top));
    int error;

    top->keys_before_threads = KEY_PROCESS;
    screen_stack_push(stack, &top->screen, &ops);
    error =
        task_list_new(&top->list, &stack->timeline, options->keys, NULL, options->comm, failure);
    if (error)
        return error;
    top->list->limit = options->limit;
    task_list_sort(top->list, top->list->order);
    return options->sort ? task_list_sort_by_name(top->list, options->sort, failure) : 0;
}
