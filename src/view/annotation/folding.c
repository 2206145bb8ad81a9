#include "view/annotation/folding.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

#define SHORT_FUNCTION 60 /* instructions, which are all shown */
#define MOST_ANCHORS 20   /* by samples, and as many by branch records */
/* More before than after, as a sample lands some instructions past its cause. */
#define SHOWN_BEFORE 6
#define SHOWN_AFTER 2
#define SHORTEST_FOLD 6

struct anchor {
    size_t index;
    uint64_t weight;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct anchor *a = left, *b = right;

    return a->weight != b->weight ? ORDER(b->weight, a->weight) : ORDER(a->index, b->index);
}

/* Returns whether any has weight. */
static bool unfold_heaviest(bool *folded, const struct activity *activities, size_t count,
                            bool by_branches)
{
    struct anchor *anchors = memory_new(count, sizeof(*anchors));
    size_t used = 0;

    for (size_t i = 0; i < count; i++)
        anchors[i] = (struct anchor){i, by_branches ? activities[i].taken.count
                                                    : activities[i].weight.period};
    qsort(anchors, count, sizeof(*anchors), heaviest_first);
    for (; used < MIN(count, MOST_ANCHORS) && anchors[used].weight; used++) {
        size_t at = anchors[used].index;

        for (size_t i = at - MIN(at, SHOWN_BEFORE); i <= at + SHOWN_AFTER && i < count; i++)
            folded[i] = false;
    }
    free(anchors);
    return used;
}

/* For each instruction, whether it is folded away. */
static bool *choose(const struct activity *activities, size_t count)
{
    bool *folded = memory_new(count, sizeof(*folded));

    memset(folded, true, count);
    bool sampled = unfold_heaviest(folded, activities, count, false);
    bool branched = unfold_heaviest(folded, activities, count, true);

    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && folded[end];)
            end++;
        /* With nothing hot, folding would leave nothing to read. */
        if (end - start < SHORTEST_FOLD || !(sampled || branched))
            memset(folded + start, false, end - start);
    }
    return folded;
}

/* The annotation is rewritten into `lines`. Indices that are called old are of its former lines. */
struct rewrite {
    const struct annotation_line *old;
    struct annotation_line *lines;
    size_t count;
    long *place_of;              /* by old index; -1 if it is folded */
    long old_source, new_source; /* the last one shown since a fold, or -1 */
    size_t fold_length;          /* instructions in the last line, if that is a fold */
};

static void keep_line(struct rewrite *rewrite, size_t index)
{
    struct annotation_line *line = &rewrite->lines[rewrite->count];

    *line = rewrite->old[index];
    line->text = memory_strdup(line->text);
    line->note = memory_strdup(line->note);
    rewrite->place_of[index] = (long)rewrite->count++;
}

static void keep_instruction(struct rewrite *rewrite, size_t index)
{
    long source = rewrite->old[index].source_line;

    if (source >= 0 && source != rewrite->old_source) {
        rewrite->new_source = (long)rewrite->count;
        keep_line(rewrite, source);
    }
    rewrite->old_source = source;
    rewrite->fold_length = 0;
    keep_line(rewrite, index);
    rewrite->lines[rewrite->count - 1].source_line = source < 0 ? -1 : rewrite->new_source;
}

static void fold_instruction(struct rewrite *rewrite, size_t index)
{
    const struct annotation_line *line = &rewrite->old[index];

    if (!rewrite->fold_length++)
        rewrite->lines[rewrite->count++] = (struct annotation_line){.type = ANNOTATION_FOLD,
                                                                    .note = memory_strdup(""),
                                                                    .address = line->address,
                                                                    .target_line = -1,
                                                                    .source_line = -1};
    struct annotation_line *fold = &rewrite->lines[rewrite->count - 1];

    fold->samples += line->samples;
    fold->share += line->share;
    free(fold->text);
    fold->text = memory_printf("... %zu instructions", rewrite->fold_length);
    rewrite->place_of[index] = rewrite->old_source = -1;
}

void folding_apply(struct annotation *annotation, const struct activity *activities, size_t count)
{
    if (count <= SHORT_FUNCTION)
        return;
    bool *folded = choose(activities, count);
    /* At most a source line before each instruction. */
    struct rewrite rewrite = {.old = annotation->lines,
                              .lines = memory_new(2 * count, sizeof(*rewrite.lines)),
                              .place_of = memory_new(annotation->line_count, sizeof(long)),
                              .old_source = -1};

    for (size_t i = 0, instruction = 0; i < annotation->line_count; i++)
        if (annotation->lines[i].type == ANNOTATION_INSTRUCTION)
            (folded[instruction++] ? fold_instruction : keep_instruction)(&rewrite, i);
    for (struct annotation_line *line = rewrite.lines; line < rewrite.lines + rewrite.count; line++)
        if (line->target_line >= 0)
            line->target_line = rewrite.place_of[line->target_line];
    annotation->hottest_line = MAX(rewrite.place_of[annotation->hottest_line], 0);
    for (size_t i = 0; i < annotation->line_count; i++) {
        free(annotation->lines[i].text);
        free(annotation->lines[i].note);
    }
    free(annotation->lines);
    annotation->lines = rewrite.lines;
    annotation->line_count = rewrite.count;
    free(rewrite.place_of);
    free(folded);
}
