/* One function's instructions, with the samples that it had when it was last disassembled. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "model/profile.h"
#include "view/annotation/annotation.h"
#include "view/tui/pane.h"
#include "view/tui/screens.h"

#define HOT_SHARE 0.05

struct code_screen {
    struct screen screen;
    struct profile *const *profile;
    char *function, *module;
    int pid;
    bool no_source;
    struct annotation *annotation;
    struct cursor cursor;
};

static void select_line(struct code_screen *code, size_t line)
{
    size_t half_page = MAX(LINES - 3, 0) / 2;

    code->cursor.at = line;
    if (line < code->cursor.top || line >= cursor_end(&code->cursor))
        code->cursor.top = line - MIN(line, half_page);
}

static bool disassemble(struct code_screen *code, struct screen_stack *stack, uint64_t address)
{
    struct annotation_request request = {
        .function = code->function,
        .module = code->module,
        .pid = code->pid,
        .no_source = code->no_source,
        .ascii = pen_is_ascii(),
    };
    struct annotation *annotation;
    struct failure failure;

    screen_stack_say(stack, "Disassembling %s...", code->function);
    screen_stack_draw(stack);
    if (annotation_new(&annotation, *code->profile, &request, &failure)) {
        screen_stack_say(stack, "%s", failure.message);
        return false;
    }
    screen_stack_hush(stack);
    annotation_free(code->annotation);
    code->annotation = annotation;
    select_line(code, annotation->hottest_line);
    for (size_t i = 0; address && i < annotation->line_count; i++) {
        if (annotation->lines[i].type == ANNOTATION_INSTRUCTION &&
            annotation->lines[i].address == address)
            select_line(code, i);
    }
    return true;
}

static void draw_line(struct pen pen, const struct annotation_line *line, int address_width)
{
    enum ink ink = line->share >= HOT_SHARE ? INK_WARNING : line->samples ? INK_STRONG : INK_PLAIN;

    if (line->type == ANNOTATION_SOURCE) {
        pen_take(&pen, 16 + address_width + 1);
        ink = INK_LABEL;
    } else if (line->samples) {
        pen_printf(&pen, ink, "%7.1f %7" PRIu64 " %*" PRIx64 " ", 100 * line->share, line->samples,
                   address_width, line->address);
    } else {
        pen_printf(&pen, INK_FAINT, "%*" PRIx64 " ", 16 + address_width, line->address);
    }
    pen_printf(&pen, INK_FAINT, "%s ", line->arrows);
    pen_text(&pen, ink, line->text);
    if (*line->note)
        pen_printf(&pen, INK_INEXACT, "  %s", line->note);
}

static void draw(struct screen *screen)
{
    struct code_screen *code = (struct code_screen *)screen;
    const struct annotation *annotation = code->annotation;
    struct pane_place place = {1, LINES - 3, true};
    struct pen pen = pen_line(0, INK_PLAIN);
    int address_width = 7;

    for (size_t i = 0; i < annotation->line_count; i++)
        address_width =
            MAX(address_width, snprintf(NULL, 0, "%" PRIx64, annotation->lines[i].address));
    pen_left(&pen, MIN(pen_width(annotation->function), COLS / 2), INK_STRONG,
             annotation->function);
    pen_printf(&pen, INK_PLAIN, "  %" PRIu64 " samples, %.1f%% of the task's  %s",
               annotation->samples, 100 * annotation->share, annotation->module);
    if (annotation->counts)
        pen_printf(&pen, INK_PLAIN, "  %s", annotation->counts);
    pen = pane_heading(place);
    pen_printf(&pen, INK_PLAIN, "  %%SELF SAMPLES %*s %*s INSTRUCTION", address_width, "ADDRESS",
               (int)annotation->arrow_width, "");
    cursor_fit(&code->cursor, annotation->line_count, place.height);
    for (size_t i = code->cursor.top; i < cursor_end(&code->cursor); i++)
        draw_line(pane_line(place, &code->cursor, i), &annotation->lines[i], address_width);
}

static void select_next_sampled(struct code_screen *code, int step)
{
    size_t count = code->annotation->line_count, line = code->cursor.at;

    do
        line = (line + count + step) % count;
    while (line != code->cursor.at && !code->annotation->lines[line].samples);
    select_line(code, line);
}

static bool key(struct screen *screen, int key)
{
    struct code_screen *code = (struct code_screen *)screen;
    const struct annotation_line *line;

    if (code->cursor.at >= code->annotation->line_count)
        return false;
    line = &code->annotation->lines[code->cursor.at];
    switch (key) {
    case '\n':
        if (line->type == ANNOTATION_INSTRUCTION && line->target_line >= 0)
            select_line(code, line->target_line);
        return true;
    case 'n':
    case 'N':
        select_next_sampled(code, key == 'n' ? 1 : -1);
        return true;
    case 'H':
        select_line(code, code->annotation->hottest_line);
        return true;
    case 's':
    case 'r':
        code->no_source ^= key == 's';
        disassemble(code, screen->stack, line->address);
        return true;
    default:
        return cursor_key(&code->cursor, key);
    }
}

static void release(struct screen *screen)
{
    struct code_screen *code = (struct code_screen *)screen;

    annotation_free(code->annotation);
    free(code->function);
    free(code->module);
}

static const struct hint hints[] = {
    {"Esc", "back"},
    {"r", "refresh"},
    {"n", "next sample"},
    {"H", "hottest"},
    {"Enter", "jump"},
    {"s", "source"},
    {0},
};

static const struct screen_ops ops = {NULL, draw, key, release, hints, false};

void code_screen_open(struct screen_stack *stack, struct profile *const *profile,
                      const struct profile_function *function, uint64_t address, int pid)
{
    struct code_screen *code = memory_new(1, sizeof(*code));

    code->profile = profile;
    code->function = memory_strdup(function->name);
    code->module = memory_strdup(function->binary->path);
    code->pid = pid;
    if (disassemble(code, stack, address)) {
        screen_stack_push(stack, &code->screen, &ops);
    } else {
        release(&code->screen);
        free(code);
    }
}
