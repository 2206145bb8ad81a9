/* All the jumps to one line share a lane, and short ones lie nearest the code. A jump for which no
 * lane is left shows only its direction. */
#include "view/annotation/arrows.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

enum stroke {
    UP = 1,
    DOWN = 2,
    INWARD = 4, /* towards the code */
    OUTWARD = 8,
};

static const struct glyph {
    const char *unicode, *ascii;
} glyphs[16] = {
    [0] = {" ", " "},
    [UP | DOWN] = {"│", "|"},
    [INWARD] = {"─", "-"},
    [INWARD | OUTWARD] = {"─", "-"},
    [DOWN | INWARD] = {"┌", ","},
    [UP | INWARD] = {"└", "`"},
    [UP | DOWN | INWARD] = {"├", "+"},
    [DOWN | INWARD | OUTWARD] = {"┬", "+"},
    [UP | INWARD | OUTWARD] = {"┴", "+"},
    [UP | DOWN | INWARD | OUTWARD] = {"┼", "+"},
};

/* The lines from the first to the last of a target and its sources. */
struct span {
    size_t first, last, target;
};

struct margin {
    unsigned char strokes[ANNOTATION_MAX_LANES];
    unsigned char lanes_taken; /* a bit for each */
    bool is_target, has_lane;
};

static int by_length(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    int order = ORDER(a->last - a->first, b->last - b->first);

    return order ?: ORDER(a->target, b->target);
}

static size_t find_spans(const struct annotation *annotation, struct margin *margins,
                         struct span *spans)
{
    size_t count = 0;

    for (size_t i = 0; i < annotation->line_count; i++) {
        long target = annotation->lines[i].target_line;

        if (target < 0)
            continue;
        if (!margins[target].is_target)
            spans[target] = (struct span){target, target, target};
        margins[target].is_target = true;
        spans[target].first = MIN(spans[target].first, i);
        spans[target].last = MAX(spans[target].last, i);
    }
    for (size_t i = 0; i < annotation->line_count; i++)
        if (margins[i].is_target)
            spans[count++] = spans[i];
    qsort(spans, count, sizeof(*spans), by_length);
    return count;
}

/* ANNOTATION_MAX_LANES if none is free. */
static size_t free_lane(const struct margin *margins, const struct span *span)
{
    const unsigned all = (1U << ANNOTATION_MAX_LANES) - 1;
    unsigned taken = 0;

    for (size_t i = span->first; i <= span->last && taken != all; i++)
        taken |= margins[i].lanes_taken;
    return __builtin_ctz(~taken);
}

static void draw_span(const struct annotation *annotation, struct margin *margins,
                      const struct span *span, size_t lane)
{
    margins[span->target].has_lane = true;
    for (size_t i = span->first; i <= span->last; i++) {
        struct margin *margin = &margins[i];

        margin->lanes_taken |= 1U << lane;
        margin->strokes[lane] |= (i > span->first ? UP : 0) | (i < span->last ? DOWN : 0);
        if (i != span->target && annotation->lines[i].target_line != (long)span->target)
            continue;
        margin->strokes[lane] |= INWARD;
        for (size_t inner = 0; inner < lane; inner++)
            margin->strokes[inner] |= INWARD | OUTWARD;
    }
}

static struct glyph tip_of(const struct margin *margins, size_t line, long target)
{
    if (target >= 0 && !margins[target].has_lane)
        return (size_t)target < line ? (struct glyph){"↑", "^"} : (struct glyph){"↓", "v"};
    if (margins[line].is_target)
        return (struct glyph){">", ">"};
    return glyphs[target >= 0 ? INWARD : 0];
}

void arrows_draw(struct annotation *annotation, bool ascii)
{
    struct margin *margins = memory_new(annotation->line_count, sizeof(*margins));
    struct span *spans = memory_new(annotation->line_count, sizeof(*spans));
    size_t span_count = find_spans(annotation, margins, spans), lanes = 0;

    for (size_t i = 0; i < span_count; i++) {
        size_t lane = free_lane(margins, &spans[i]);

        if (lane == ANNOTATION_MAX_LANES)
            continue;
        draw_span(annotation, margins, &spans[i], lane);
        lanes = MAX(lanes, lane + 1);
    }
    annotation->arrow_width = lanes + 1;
    for (size_t i = 0; i < annotation->line_count; i++) {
        struct annotation_line *line = &annotation->lines[i];
        char *end = line->arrows = memory_new(annotation->arrow_width, sizeof("│"));

        for (size_t column = 0; column <= lanes; column++) {
            struct glyph glyph = column < lanes ? glyphs[margins[i].strokes[lanes - 1 - column]]
                                                : tip_of(margins, i, line->target_line);

            end = stpcpy(end, ascii ? glyph.ascii : glyph.unicode);
        }
    }
    free(spans);
    free(margins);
}
