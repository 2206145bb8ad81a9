#include "view/tui/pen.h"

#include <langinfo.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>
#include <wchar.h>

#include "base/memory.h"
#include "base/text.h"

#define DEFAULT_COLOUR (-1)

static const struct {
    short foreground, background;
    attr_t with_colour, without;
} inks[INK_PART + PART_INKS] = {
    [INK_PLAIN] = {DEFAULT_COLOUR, DEFAULT_COLOUR, A_NORMAL, A_NORMAL},
    [INK_STRONG] = {DEFAULT_COLOUR, DEFAULT_COLOUR, A_BOLD, A_BOLD},
    [INK_FAINT] = {DEFAULT_COLOUR, DEFAULT_COLOUR, A_DIM, A_DIM},
    [INK_LABEL] = {COLOR_CYAN, DEFAULT_COLOUR, A_NORMAL, A_NORMAL},
    [INK_INEXACT] = {COLOR_YELLOW, DEFAULT_COLOUR, A_NORMAL, A_NORMAL},
    [INK_WARNING] = {COLOR_RED, DEFAULT_COLOUR, A_BOLD, A_BOLD},
    [INK_HEADING] = {COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_UNDERLINE | A_BOLD},
    [INK_UNFOCUSED] = {COLOR_GREEN, DEFAULT_COLOUR, A_UNDERLINE, A_UNDERLINE},
    [INK_SORTED] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE | A_BOLD},
    [INK_SELECTED] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE},
    [INK_PART] = {COLOR_GREEN, DEFAULT_COLOUR, A_NORMAL, A_NORMAL},
    {COLOR_RED, DEFAULT_COLOUR, A_NORMAL, A_NORMAL},
    {COLOR_MAGENTA, DEFAULT_COLOUR, A_NORMAL, A_NORMAL},
    {COLOR_BLUE, DEFAULT_COLOUR, A_BOLD, A_NORMAL},
    {COLOR_CYAN, DEFAULT_COLOUR, A_NORMAL, A_NORMAL},
    {COLOR_YELLOW, DEFAULT_COLOUR, A_NORMAL, A_NORMAL},
};

static bool ascii, coloured;

void pen_setup(void)
{
    const char *no_colour = getenv("NO_COLOR");

    ascii = strcmp(nl_langinfo(CODESET), "UTF-8") != 0;
    coloured = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
               use_default_colors() == OK;
    for (size_t ink = 1; coloured && ink < ARRAY_SIZE(inks); ink++)
        init_pair((short)ink, inks[ink].foreground, inks[ink].background);
}

bool pen_is_ascii(void)
{
    return ascii;
}

const char *pen_glyph(const char *unicode, const char *ascii_form)
{
    return ascii ? ascii_form : unicode;
}

static void dip(enum ink ink)
{
    attr_set(coloured ? inks[ink].with_colour : inks[ink].without, coloured ? (short)ink : 0, NULL);
}

/* Characters that all have a width in this locale, for the caller to free. */
static wchar_t *widen(const char *text)
{
    char *safe = text_for_terminal(text);
    wchar_t *wide = memory_new(strlen(safe) + 1, sizeof(*wide)), *out = wide;
    ucs4_t character;

    for (const uint8_t *in = (const uint8_t *)safe; (in = u8_next(&character, in));) {
        bool showable = character < 0x80 || (!ascii && wcwidth((wchar_t)character) >= 0);

        *out++ = showable ? (wchar_t)character : L'?';
    }
    free(safe);
    return wide;
}

int pen_width(const char *text)
{
    wchar_t *wide = widen(text);
    int width = wcswidth(wide, wcslen(wide));

    free(wide);
    return width;
}

struct pen pen_line(int y, enum ink ground)
{
    struct pen pen = {.y = y, .right = y >= 0 && y < LINES ? COLS : 0, .ground = ground};

    dip(ground);
    mvhline(y, 0, ' ', pen.right);
    return pen;
}

int pen_room(const struct pen *pen)
{
    return pen->right - pen->x;
}

struct pen pen_take(struct pen *pen, int width)
{
    struct pen field = *pen;

    if (width < pen_room(pen))
        field.right = pen->x + (width > 0 ? width : 0);
    pen->x = field.right;
    return field;
}

static void put(struct pen *pen, const wchar_t *text, int limit)
{
    int start = pen->x;

    move(pen->y, pen->x);
    for (; *text && pen->x + wcwidth(*text) <= limit; text++) {
        /* A combining mark with nothing before it would alter the previous field. */
        if (wcwidth(*text) || pen->x > start)
            addnwstr(text, 1);
        pen->x += wcwidth(*text);
    }
}

static void write_text(struct pen *pen, enum ink ink, const char *text, bool keep_end)
{
    const wchar_t *ellipsis = ascii ? L">" : L"…";
    wchar_t *wide = widen(text);
    const wchar_t *rest = wide;
    int width = wcswidth(wide, wcslen(wide));

    dip(pen->ground == INK_PLAIN ? ink : pen->ground);
    if (width <= pen_room(pen)) {
        put(pen, wide, pen->right);
    } else if (keep_end) {
        put(pen, ascii ? L"<" : ellipsis, pen->right);
        while (width > pen_room(pen))
            width -= wcwidth(*rest++);
        put(pen, rest, pen->right);
    } else {
        put(pen, wide, pen->right - 1);
        put(pen, ellipsis, pen->right);
        pen->x = pen->right;
    }
    free(wide);
}

void pen_text(struct pen *pen, enum ink ink, const char *text)
{
    write_text(pen, ink, text, false);
}

void pen_printf(struct pen *pen, enum ink ink, const char *format, ...)
{
    char *text = memory_printf_arguments(format);

    pen_text(pen, ink, text);
    free(text);
}

void pen_left(struct pen *pen, int width, enum ink ink, const char *text)
{
    struct pen field = pen_take(pen, width);

    pen_text(&field, ink, text);
}

void pen_right(struct pen *pen, int width, enum ink ink, const char *text)
{
    struct pen field = pen_take(pen, width);

    pen_take(&field, pen_room(&field) - pen_width(text));
    pen_text(&field, ink, text);
}

void pen_tail(struct pen *pen, int width, enum ink ink, const char *text)
{
    struct pen field = pen_take(pen, width);

    write_text(&field, ink, text, true);
}
