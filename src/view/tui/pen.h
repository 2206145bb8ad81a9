/* A pen writes along a span of one screen line, never past the span's end. An ink is a style. Text
 * is untrusted: what would steer the terminal is spelled out, and what the locale lacks becomes
 * '?'. */
#pragma once

#include <curses.h>

enum ink {
    INK_PLAIN,
    INK_STRONG,
    INK_FAINT,
    INK_LABEL,
    INK_INEXACT,
    INK_WARNING,
    INK_HEADING,
    INK_UNFOCUSED, /* the heading of a pane that the keys don't go to */
    INK_SORTED,
    INK_SELECTED,
    INK_PART, /* the first of PART_INKS, one for each part of a stacked bar */
};

#define PART_INKS 6

struct pen {
    int y, x, right; /* `right` is the first column outside the span */
    enum ink ground; /* unless plain, overrides every ink, as on the selected line */
};

/* Call once the terminal is open. */
void pen_setup(void);
bool pen_is_ascii(void);
/* Whichever the locale can show. */
const char *pen_glyph(const char *unicode, const char *ascii);
/* The columns that `text` would take. */
int pen_width(const char *text);

/* Fills line `y` with `ground`, and starts at its left. */
struct pen pen_line(int y, enum ink ground);
int pen_room(const struct pen *pen);
/* Takes the next `width` columns from `pen`, as a pen of their own. */
struct pen pen_take(struct pen *pen, int width);
/* Text that is cut ends in an ellipsis. */
void pen_text(struct pen *pen, enum ink ink, const char *text);
void pen_printf(struct pen *pen, enum ink ink, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* In a field of `width` columns. */
void pen_left(struct pen *pen, int width, enum ink ink, const char *text);
void pen_right(struct pen *pen, int width, enum ink ink, const char *text);
/* Like pen_left, but a cut takes the start of the text, as suits a path. */
void pen_tail(struct pen *pen, int width, enum ink ink, const char *text);
