/* The callers of one function, as a tree that follows the task's samples. */
#include <stdlib.h>

#include "analysis/callers.h"
#include "base/memory.h"
#include "model/profile_copy.h"
#include "view/tui/hot_code.h"
#include "view/tui/screens.h"
#include "view/tui/summary.h"
#include "view/tui/terminal.h"

#define BINARY_WIDTH 16

struct callers_screen {
    struct screen screen;
    const struct hot_code *code;
    /* The task's profile is replaced as time passes, so the function is kept in one of its own. */
    struct profile *keeper;
    const struct profile_function *function;
    struct caller_tree tree;
    bool is_stale;
    struct cursor cursor;
};

/* The task's screen is updated after this one, so the tree waits until it is needed. */
static void update(struct screen *screen)
{
    ((struct callers_screen *)screen)->is_stale = true;
}

static void grow_tree(struct callers_screen *view)
{
    const struct hot_code *code = view->code;

    if (!view->is_stale)
        return;
    const struct function_entry *entry = hot_code_find(code, view->function);

    view->is_stale = false;
    free(view->tree.lines);
    view->tree = (struct caller_tree){0};
    if (!entry || !code->profile->setup.stacks)
        return;
    struct callers *callers = callers_new(code->profile);

    view->tree = callers_of(callers, entry->function, &(struct callers_request){.by_total = true});
    callers_free(callers);
}

static void draw_line(struct pen pen, const struct caller_line *line)
{
    char *text = caller_line_text(line);

    pane_number(&pen, 7, UNIT_SHARE, line->share);
    pane_number(&pen, 7, UNIT_SHARE, line->total_share);
    pen_left(&pen, pen_room(&pen) - BINARY_WIDTH, line->function ? INK_STRONG : INK_FAINT, text);
    if (line->function)
        pen_printf(&pen, INK_PLAIN, " %s", profile_binary_name(line->function->binary));
    free(text);
}

static const char *why_empty(const struct screen_stack *stack)
{
    if (stack->timeline.replay)
        return "no samples of it in this interval";
    return stack->timeline.paused ? "no samples while paused" : "waiting for samples with stacks";
}

static void draw(struct screen *screen)
{
    struct callers_screen *view = (struct callers_screen *)screen;
    char *title = memory_printf("callers of %s", view->function->name);
    int y = summary_title(0, &screen->stack->timeline, title);
    struct pane_place place = {y, LINES - 2 - y, true};

    free(title);
    grow_tree(view);
    cursor_fit(&view->cursor, view->tree.count, place.height);
    if (!view->tree.count) {
        pane_empty(place, "CALLERS", why_empty(screen->stack));
        return;
    }
    struct pen pen = pane_heading(place);

    pen_text(&pen, INK_PLAIN, "  %SELF  %TOTAL ");
    pen_left(&pen, pen_room(&pen) - BINARY_WIDTH, INK_PLAIN, "FUNCTION <- CALLER");
    pen_text(&pen, INK_PLAIN, " BINARY");
    for (size_t i = view->cursor.top; i < cursor_end(&view->cursor); i++)
        draw_line(pane_line(place, &view->cursor, i), &view->tree.lines[i]);
}

static bool key(struct screen *screen, int key)
{
    struct callers_screen *view = (struct callers_screen *)screen;
    const struct profile_function *function = NULL;

    if (key != '\n' && key != 'c')
        return cursor_key(&view->cursor, key);
    grow_tree(view);
    if (view->cursor.at < view->tree.count)
        function = view->tree.lines[view->cursor.at].function;
    if (function && key == 'c')
        callers_screen_open(screen->stack, view->code, function);
    else if (function)
        code_screen_open(screen->stack, &view->code->profile, function, 0,
                         screen->stack->timeline.replay
                             ? 0
                             : profile_pid_in(view->code->profile, function->binary));
    return true;
}

static void release(struct screen *screen)
{
    struct callers_screen *view = (struct callers_screen *)screen;

    free(view->tree.lines);
    profile_free(view->keeper);
}

static const struct hint hints[] = {
    {"Esc", "back"}, {"Enter", "annotate"}, {"c", "its callers"}, {"Space", "pause"}, {0},
};

static const struct screen_ops ops = {update, draw, key, release, hints, false};

void callers_screen_open(struct screen_stack *stack, const struct hot_code *code,
                         const struct profile_function *function)
{
    struct callers_screen *view = memory_new(1, sizeof(*view));

    view->code = code;
    view->keeper = profile_new();
    struct profile_copy *copier = profile_copy_new(view->keeper);

    view->function = profile_copy_function(copier, function);
    profile_copy_free(copier);
    view->is_stale = true;
    screen_stack_push(stack, &view->screen, &ops);
}
