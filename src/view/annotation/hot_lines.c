#include "view/annotation/hot_lines.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

/* A sampled instruction, and then the sum of those that share its source. */
struct spot {
    const struct annotation_line *hottest, *source;
    uint64_t samples;
    double share;
};

static int compare_sources(const struct spot *a, const struct spot *b)
{
    if (!a->source || !b->source)
        return a->source || b->source ? ORDER(!a->source, !b->source)
                                      : ORDER(a->hottest, b->hottest);
    int order = strcmp(a->source->text, b->source->text);

    return order ? order : strcmp(a->source->note, b->source->note);
}

static int by_heat(const void *left, const void *right)
{
    const struct spot *a = left, *b = right;

    return a->share != b->share ? ORDER(b->share, a->share) : ORDER(a->hottest, b->hottest);
}

static int by_source(const void *left, const void *right)
{
    int order = compare_sources(left, right);

    return order ? order : by_heat(left, right);
}

void hot_lines_find(struct annotation *annotation)
{
    struct spot *spots = memory_new(annotation->line_count, sizeof(*spots));
    size_t count = 0, kept = 0;

    for (size_t i = 0; i < annotation->line_count; i++) {
        const struct annotation_line *line = &annotation->lines[i];

        if (line->samples)
            spots[count++] = (struct spot){
                line, line->source_line < 0 ? NULL : &annotation->lines[line->source_line],
                line->samples, line->share};
    }
    qsort(spots, count, sizeof(*spots), by_source);
    for (size_t i = 0; i < count; i++) {
        if (!kept || compare_sources(&spots[kept - 1], &spots[i])) {
            spots[kept++] = spots[i];
            continue;
        }
        spots[kept - 1].samples += spots[i].samples;
        spots[kept - 1].share += spots[i].share;
    }
    qsort(spots, kept, sizeof(*spots), by_heat);
    annotation->hot_line_count = MIN(kept, ANNOTATION_MAX_HOT_LINES);
    for (size_t i = 0; i < annotation->hot_line_count; i++) {
        const struct annotation_line *shown = spots[i].source ? spots[i].source : spots[i].hottest;

        annotation->hot_lines[i] = (struct annotation_line){
            .type = shown->type,
            .text = memory_strdup(shown->text),
            .note = memory_strdup(shown->note),
            .address = spots[i].hottest->address,
            .samples = spots[i].samples,
            .share = spots[i].share,
        };
    }
    free(spots);
}
