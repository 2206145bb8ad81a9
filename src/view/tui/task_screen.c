/* One task, or group of tasks: its topdown, functions, branches, threads and neighbours. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "view/tui/bottleneck.h"
#include "view/tui/hot_code.h"
#include "view/tui/neighbour_pane.h"
#include "view/tui/paragraph.h"
#include "view/tui/screens.h"
#include "view/tui/summary.h"
#include "view/tui/task_rows.h"
#include "view/tui/terminal.h"

enum pane {
    PANE_FUNCTIONS,
    PANE_BRANCHES,
    PANE_MEMBERS,
    PANE_NEIGHBOURS,
    PANE_COUNT,
};

struct task_screen {
    struct screen screen;
    struct task_ref *task;
    char *name;
    struct task_list *members;
    struct hot_code code;
    struct neighbours *neighbours;
    struct cursor neighbour_cursor;
    size_t last_added; /* live: the interval whose samples were added last */
    enum pane focus;
};

static void take_samples(struct task_screen *task, const struct snapshot *snapshot, bool afresh)
{
    hot_code_add(&task->code, snapshot->profile, task->task, afresh);
    if (afresh) {
        neighbours_free(task->neighbours);
        task->neighbours = neighbours_new(KEY_PROCESS);
    }
    /* A group has no neighbours: the snapshot's belong to a process opened from this screen. */
    if (task->task->who.pid)
        neighbours_merge(task->neighbours, snapshot->neighbours);
    neighbours_sort(task->neighbours);
}

static void note_end(struct task_screen *task)
{
    const struct snapshot *sums = task->members->sums;
    struct identity *who = &task->task->who;
    bool leader_ended = false, all_ended = true;

    for (size_t i = 0; who->pid && i < sums->row_count; i++) {
        const struct identity *member = &sums->rows[i]->who;

        leader_ended |= member->ended && member->tid == (who->tid ? who->tid : who->pid);
        all_ended &= member->ended != 0;
    }
    if (leader_ended && all_ended)
        who->ended = sums->time;
    else if (who->ended > sums->time)
        who->ended = 0;
}

/* Live, samples add up from when the screen opened. A replay shows those of the time shown. */
static void update(struct screen *screen)
{
    struct task_screen *task = (struct task_screen *)screen;
    const struct timeline *timeline = &screen->stack->timeline;
    struct snapshot shown = timeline_shown(timeline);

    task_list_update(task->members);
    note_end(task);
    if (timeline->replay)
        take_samples(task, &shown, true);
    else if (timeline->number != task->last_added)
        take_samples(task, timeline->snapshot, false);
    task->last_added = timeline->number;
}

static char *title_of(const struct task_screen *task)
{
    const struct identity *who = &task->task->who;
    const char *place = who->container ? who->container : who->cgroup;
    char thread[32] = "";

    if (!place || !strcmp(place, "/"))
        place = "";
    if (!who->pid)
        return memory_strdup(task->name);
    if (who->tid)
        snprintf(thread, sizeof(thread), "thread %d of ", who->tid);
    return memory_printf("%s  %sprocess %d%s%s%s", task->name, thread, who->pid,
                         who->ended ? " (ended)" : "", *place ? " in " : "", place);
}

static int draw_advice(int y, const struct snapshot *sums)
{
    struct measures measures;
    char *advice;

    measure_row(&measures, sums->layout, sums->total, sums->interval_ns);
    advice = bottleneck_advice(&measures);
    if (advice)
        y = paragraph_draw(y, INK_STRONG, advice);
    free(advice);
    return y;
}

static size_t lines_wanted(const struct task_screen *task, enum pane pane)
{
    switch (pane) {
    case PANE_FUNCTIONS:
        return task->code.functions.count;
    case PANE_BRANCHES:
        return task->code.branches.count;
    case PANE_MEMBERS:
        return task->members->count;
    default: /* with a line that sums up the waits */
        return task->neighbours->count ? task->neighbours->count + 1 : 0;
    }
}

static const char *why_no_samples(const struct task_screen *task, enum pane pane)
{
    const struct screen_stack *stack = task->screen.stack;
    const struct on_demand *on_demand = &stack->on_demand;
    const struct profile *recorded = timeline_shown(&stack->timeline).profile;

    if (stack->timeline.replay && pane == PANE_BRANCHES && recorded && !recorded->setup.branches)
        return "not recorded; 'bpfpmu record -b' does that";
    if (pane == PANE_BRANCHES && on_demand->has_topdown)
        return "not while topdown is sampled";
    if (stack->timeline.replay)
        return "no samples in this interval";
    if (*on_demand->sampling.message)
        return on_demand->sampling.message;
    if (pane == PANE_BRANCHES && *on_demand->branches.message)
        return on_demand->branches.message;
    return stack->timeline.paused ? "no samples while paused" : "no samples yet";
}

static const char *why_no_neighbours(const struct task_screen *task)
{
    const struct screen_stack *stack = task->screen.stack;

    if (stack->timeline.replay)
        return "none recorded";
    if (!task->task->who.pid)
        return "open one of these tasks to see who is in its way";
    return *stack->on_demand.neighbours.message ? stack->on_demand.neighbours.message
                                                : "it hasn't had to wait yet";
}

static void draw_pane(struct task_screen *task, enum pane pane, struct pane_place place)
{
    const char *members = task->members->keys & KEY_THREAD ? "THREAD" : "PROCESS";
    bool is_empty = !lines_wanted(task, pane);

    if (pane == PANE_FUNCTIONS && is_empty)
        pane_empty(place, "FUNCTIONS", why_no_samples(task, pane));
    else if (pane == PANE_FUNCTIONS)
        hot_code_draw_functions(&task->code, task->task, place);
    else if (pane == PANE_BRANCHES && is_empty)
        pane_empty(place, "BRANCHES", why_no_samples(task, pane));
    else if (pane == PANE_BRANCHES)
        hot_code_draw_branches(&task->code, place);
    else if (pane == PANE_MEMBERS && is_empty)
        pane_empty(place, "THREADS", "none ran in this interval");
    else if (pane == PANE_MEMBERS)
        task_rows_draw(task->members, place.y, place.height, members, place.focused);
    else if (is_empty)
        pane_empty(place, "NEIGHBOURS", why_no_neighbours(task));
    else
        neighbour_pane_draw(task->neighbours, &task->neighbour_cursor, place);
}

static void draw(struct screen *screen)
{
    struct task_screen *task = (struct task_screen *)screen;
    const struct snapshot *sums = task->members->sums;
    unsigned threads = sums->total->tasks;
    unsigned cpus = task->task->keys & KEY_CPU ? 1 : sums->layout->cpu_count;
    char *title = title_of(task);
    int y = summary_title(0, &screen->stack->timeline, title), heights[PANE_COUNT];
    size_t wants[PANE_COUNT];

    free(title);
    y = summary_usage(y, task->members, threads && threads < cpus ? threads : cpus);
    y = summary_topdown(y, task->members);
    y = draw_advice(y, sums);
    y = summary_missing(y, task->members);
    for (enum pane pane = 0; pane < PANE_COUNT; pane++)
        wants[pane] = lines_wanted(task, pane);
    pane_share(wants, heights, PANE_COUNT, task->focus, LINES - 1 - y - PANE_COUNT);
    for (enum pane pane = 0; pane < PANE_COUNT; pane++) {
        draw_pane(task, pane, (struct pane_place){y, heights[pane], pane == task->focus});
        y += heights[pane] + 1;
    }
}

static void annotate(struct task_screen *task, const struct profile_function *function,
                     uint64_t address)
{
    struct screen_stack *stack = task->screen.stack;

    code_screen_open(stack, &task->code.profile, function, address,
                     stack->timeline.replay ? 0
                                            : profile_pid_in(task->code.profile, function->binary));
}

static void open_selected(struct task_screen *task)
{
    struct hot_code *code = &task->code;

    if (!lines_wanted(task, task->focus))
        return;
    if (task->focus == PANE_FUNCTIONS) {
        code->function_cursor.follows = true;
        annotate(task, code->functions.entries[code->function_cursor.at].function, 0);
    } else if (task->focus == PANE_BRANCHES) {
        const struct profile_location *from = code->branches.entries[code->branch_cursor.at].from;

        code->branch_cursor.follows = true;
        annotate(task, from->function, from->address);
    } else if (task->focus == PANE_MEMBERS && !(task->task->keys & KEY_THREAD)) {
        task_screen_open(task->screen.stack, task_list_choose(task->members), task->members->keys);
    }
}

/* Live, stacks start at the first need. Says why if there will be none. */
static bool need_stacks(struct task_screen *task)
{
    struct screen_stack *stack = task->screen.stack;
    struct failure failure;

    if (task->code.profile->setup.stacks)
        return true;
    if (stack->timeline.replay)
        screen_stack_say(stack, "Stacks weren't recorded; 'bpfpmu record -g' does that");
    else if (on_demand_add_stacks(&stack->on_demand, &failure))
        screen_stack_say(stack, "%s", failure.message);
    else
        return true;
    return false;
}

static void open_sleeps(struct task_screen *task)
{
    struct screen_stack *stack = task->screen.stack;
    struct failure failure;

    if (stack->timeline.replay && !task->code.profile->setup.sleeps)
        screen_stack_say(stack, "Sleeps weren't recorded; 'bpfpmu record --off-cpu' does that");
    else if (!stack->timeline.replay &&
             on_demand_add_sleeps(&stack->on_demand, task->task->who.pid, &failure))
        screen_stack_say(stack, "%s", failure.message);
    else
        sleeps_screen_open(stack, &task->code, task->name);
}

static void toggle_topdown(struct screen_stack *stack)
{
    struct failure failure;

    if (stack->timeline.replay)
        screen_stack_say(stack, "'bpfpmu record --sample topdown' records that");
    else if (on_demand_toggle_topdown(&stack->on_demand, &failure))
        screen_stack_say(stack, "%s", failure.message);
}

static bool function_key(struct task_screen *task, int key)
{
    struct hot_code *code = &task->code;

    if (task->focus != PANE_FUNCTIONS || !code->functions.count || (key != 'c' && key != 's'))
        return false;
    if (!need_stacks(task))
        return true;
    if (key == 's') {
        hot_code_turn_order(code);
    } else {
        code->function_cursor.follows = true;
        callers_screen_open(task->screen.stack, code,
                            code->functions.entries[code->function_cursor.at].function);
    }
    return true;
}

static void move_focus(struct task_screen *task, int step)
{
    for (int tries = 0; tries < PANE_COUNT; tries++) {
        task->focus = (task->focus + PANE_COUNT + step) % PANE_COUNT;
        if (lines_wanted(task, task->focus))
            break;
    }
}

static bool key(struct screen *screen, int key)
{
    struct task_screen *task = (struct task_screen *)screen;
    struct cursor *const cursors[PANE_COUNT] = {
        [PANE_FUNCTIONS] = &task->code.function_cursor,
        [PANE_BRANCHES] = &task->code.branch_cursor,
        [PANE_NEIGHBOURS] = &task->neighbour_cursor,
    };

    if (function_key(task, key))
        return true;
    switch (key) {
    case '\n':
        open_selected(task);
        return true;
    case '\t':
    case TERMINAL_KEY(KEY_BTAB):
        move_focus(task, key == '\t' ? 1 : -1);
        return true;
    case 'o':
        toggle_topdown(screen->stack);
        return true;
    case 'w':
        open_sleeps(task);
        return true;
    case 'z':
        take_samples(task, &(struct snapshot){0}, true);
        return false; /* so that the totals start again too */
    default:
        return cursors[task->focus] ? cursor_key(cursors[task->focus], key)
                                    : task_list_key(task->members, key);
    }
}

static void release(struct screen *screen)
{
    struct task_screen *task = (struct task_screen *)screen;

    on_demand_release_sampling(&screen->stack->on_demand);
    if (task->task->who.pid)
        on_demand_release_neighbours(&screen->stack->on_demand);
    task_list_free(task->members);
    hot_code_release(&task->code);
    neighbours_free(task->neighbours);
    task_ref_free(task->task);
    free(task->name);
    /* Symbols take tens of megabytes, which malloc would keep for as long as the screen is up. */
    malloc_trim(0);
}

static const struct hint hints[] = {
    {"Esc", "back"},
    {"Enter", "annotate or open"},
    {"Tab", "next list"},
    {"c", "callers"},
    {"w", "waits"},
    {"t", "totals"},
    {"z", "restart"},
    {"Space", "pause"},
    {"d", "interval"},
    {"o", "topdown"},
    {0},
};

static const struct screen_ops ops = {update, draw, key, release, hints, false};

void task_screen_open(struct screen_stack *stack, const struct row *row, unsigned keys)
{
    struct task_screen *task = memory_new(1, sizeof(*task));
    bool lists_threads = keys & (KEYS_OF_ONE_PROCESS | KEY_COMM);
    struct failure impossible; /* only a pattern can be refused */

    task->task = task_ref_new(row, keys);
    task->name = row_name(row, keys);
    task->last_added = stack->timeline.number;
    task_list_new(&task->members, &stack->timeline, lists_threads ? KEY_THREAD : KEY_PROCESS,
                  task->task, NULL, &impossible);
    screen_stack_push(stack, &task->screen, &ops);
    take_samples(task, &(struct snapshot){0}, true);
    update(&task->screen);
    /* Live, samples are on their way. */
    if (stack->timeline.replay && !lines_wanted(task, task->focus))
        move_focus(task, 1);
    /* Loading the programs takes a moment, which is better spent looking at the new screen. */
    screen_stack_draw(stack);
    on_demand_hold_sampling(&stack->on_demand);
    if (row->who.pid)
        on_demand_hold_neighbours(&stack->on_demand, row->who.pid);
}
