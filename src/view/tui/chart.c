#include "view/tui/chart.h"

#include <math.h>

#include "base/memory.h"

static const char *const part_glyphs[PART_INKS][2] = {
    {"█", "#"}, {"▚", "x"}, {"▒", "="}, {"░", "-"}, {"▄", "o"}, {"▀", ":"},
};
static const char *const level_glyphs[][2] = {
    {"▁", "_"}, {"▂", "."}, {"▃", ":"}, {"▄", "-"}, {"▅", "="}, {"▆", "%"}, {"▇", "#"},
};

bool chart_stacks(const struct metric *metric)
{
    return metric->kind == ALL_KINDS && metric->level == 1 && !metric->missing;
}

bool chart_has_topdown(const struct metric_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        if (chart_stacks(&table->metrics[i]))
            return true;
    }
    return false;
}

static size_t place_in_stack(const struct metric_table *table, const struct metric *metric)
{
    size_t place = 0;

    for (const struct metric *other = table->metrics; other < metric; other++)
        place += chart_stacks(other);
    return place % PART_INKS;
}

const char *chart_glyph(const struct metric_table *table, const struct metric *metric)
{
    return part_glyphs[place_in_stack(table, metric)][pen_is_ascii()];
}

enum ink chart_ink(const struct metric_table *table, const struct metric *metric)
{
    return INK_PART + place_in_stack(table, metric);
}

static void fill_to(struct pen *pen, int end, enum ink ink, const char *glyph)
{
    while (pen->x < end && pen_room(pen))
        pen_text(pen, ink, glyph);
}

static double length_of(const struct metric *metric, const struct measures *measures, int kind)
{
    struct value value;

    if (!chart_stacks(metric) || metric->part->includes_others)
        return 0;
    value = measure_part(measures, kind, metric->part);
    return value.missing ? 0 : fmax(value.number, 0);
}

void chart_topdown(struct pen pen, const struct metric_table *table,
                   const struct measures *measures, int kind)
{
    const struct kind_measures *core =
        kind == ALL_KINDS ? measures->topdown : &measures->kinds[kind];
    int start = pen.x, width = pen_room(&pen);
    double whole = 0, sum = 0;

    if (!core || !core->topdown.part_count)
        return;
    if (core->topdown.invalid) {
        pen_text(&pen, INK_WARNING, "invalid");
        return;
    }
    for (size_t i = 0; i < table->count; i++)
        whole += length_of(&table->metrics[i], measures, kind);
    if (core->topdown.family != TOPDOWN_CPI_STACK)
        whole = fmax(whole, 1);
    /* Rounding each end, not each length, keeps the bar's own length true. */
    for (size_t i = 0; whole > 0 && i < table->count; i++) {
        const struct metric *metric = &table->metrics[i];

        sum += length_of(metric, measures, kind);
        if (chart_stacks(metric))
            fill_to(&pen, start + (int)lround(width * sum / whole), chart_ink(table, metric),
                    chart_glyph(table, metric));
    }
}

void chart_meter(struct pen pen, double share)
{
    fill_to(&pen, pen.x + (int)lround(pen_room(&pen) * fmin(share, 1)), INK_PART, "|");
}

void chart_history(struct pen pen, const double *levels, size_t count)
{
    const size_t steps = ARRAY_SIZE(level_glyphs);

    for (size_t i = 0; i < count; i++) {
        size_t step = (size_t)fmin(fmax(levels[i], 0) * steps, steps - 1);

        pen_text(&pen, INK_LABEL, isnan(levels[i]) ? " " : level_glyphs[step][pen_is_ascii()]);
    }
}

enum ink chart_value_ink(struct value value, enum ink exact)
{
    if (value.missing)
        return INK_FAINT;
    if (value.flags & FLAGS_UNTRUSTED)
        return INK_WARNING;
    return value.flags ? INK_INEXACT : exact;
}

void chart_figure(struct pen *pen, enum metric_unit unit, struct value value)
{
    bool percent = !value.missing && (unit == UNIT_SHARE || unit == UNIT_PERCENT);
    char cell[METRIC_CELL_SIZE], mark = metric_mark(value);

    pen_printf(pen, chart_value_ink(value, INK_STRONG), "%s%s%.*s",
               metric_format(cell, unit, value), percent ? "%" : "", mark != ' ', &mark);
}
