/* Where a task waits: its time off the CPU, by cause and place. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/sleeps.h"
#include "base/memory.h"
#include "view/tui/hot_code.h"
#include "view/tui/screens.h"
#include "view/tui/summary.h"
#include "view/tui/terminal.h"

#define CAUSE_WIDTH 11
#define TASK_WIDTH 16
#define WAKER_WIDTH 24

struct sleeps_screen {
    struct screen screen;
    const struct hot_code *code;
    const char *name;
    enum idle_choice idle;
    struct cursor cursor;
};

/* The task's screen holds the sleeps. Having this function keeps the timeline's keys on. */
static void update(struct screen *screen)
{
    (void)screen;
}

static int waker_width(void)
{
    return MIN(WAKER_WIDTH, COLS / 6);
}

static void draw_text(struct pen *pen, int width, enum ink ink, char *text)
{
    pen_left(pen, width, ink, text);
    free(text);
}

static void draw_line(struct pen pen, const struct sleep_summary *summary, size_t index)
{
    const struct sleep_line *line = &summary->lines[index];
    enum ink ink = index < summary->kept ? INK_STRONG : INK_FAINT;

    pane_number(&pen, 6, UNIT_SHARE,
                index < summary->kept ? (double)line->amounts.ns / (double)summary->total.ns : NAN);
    pane_number(&pen, 6, UNIT_NS, (double)line->amounts.ns);
    pen_left(&pen, CAUSE_WIDTH, ink,
             index < summary->kept ? sleep_cause_names[line->cause] : "idle");
    draw_text(&pen, MIN(TASK_WIDTH, waker_width()), INK_PLAIN, sleep_line_task(line));
    draw_text(&pen, waker_width(), INK_PLAIN, sleep_line_wakers(line));
    draw_text(&pen, pen_room(&pen), ink, sleep_line_place(line));
}

static const char *why_empty(const struct screen_stack *stack)
{
    if (stack->timeline.replay)
        return "it didn't sleep in this interval";
    return stack->timeline.paused ? "none while paused" : "it hasn't slept yet";
}

static void draw(struct screen *screen)
{
    struct sleeps_screen *view = (struct sleeps_screen *)screen;
    struct sleep_summary summary = sleeps_summarize(view->code->profile, view->idle);
    char *title = memory_printf("where %s waits%s", view->name,
                                summary.total.variance ? " (short sleeps are sampled)" : "");
    int y = summary_title(0, &screen->stack->timeline, title);
    struct pane_place place = {y, LINES - 2 - y, true};

    free(title);
    cursor_fit(&view->cursor, summary.count, place.height);
    if (summary.count) {
        struct pen pen = pane_heading(place);

        pen_printf(&pen, INK_PLAIN, " %%TIME   TIME %-*s%-*s%-*sWHERE <- CALLER", CAUSE_WIDTH,
                   "CAUSE", MIN(TASK_WIDTH, waker_width()), "THREAD", waker_width(), "WOKEN BY");
    } else {
        pane_empty(place, "SLEEPS", why_empty(screen->stack));
    }
    for (size_t i = view->cursor.top; i < cursor_end(&view->cursor); i++)
        draw_line(pane_line(place, &view->cursor, i), &summary, i);
    sleep_summary_release(&summary);
}

static bool key(struct screen *screen, int key)
{
    struct sleeps_screen *view = (struct sleeps_screen *)screen;

    if (key != 'i')
        return cursor_key(&view->cursor, key);
    view->idle = view->idle == IDLE_KEPT ? IDLE_UNLESS_ALL : IDLE_KEPT;
    return true;
}

static const struct hint hints[] = {
    {"Esc", "back"},
    {"i", "count idle threads"},
    {"Space", "pause"},
    {0},
};

static const struct screen_ops ops = {update, draw, key, NULL, hints, false};

void sleeps_screen_open(struct screen_stack *stack, const struct hot_code *code, const char *name)
{
    struct sleeps_screen *view = memory_new(1, sizeof(*view));

    view->code = code;
    view->name = name;
    screen_stack_push(stack, &view->screen, &ops);
}
