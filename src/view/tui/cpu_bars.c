#include "view/tui/cpu_bars.h"

#include <math.h>
#include <sys/param.h>

#include "view/tui/chart.h"

#define LABEL_WIDTH 6
#define LEAST_METER_WIDTH 10 /* with its number and brackets */
#define MOST_METER_WIDTH 24
#define GROUP 10    /* characters between two gaps */
#define KEY_WIDTH 8 /* "max of 9" */

static void draw_meters(struct pen pen, const struct snapshot *snapshot)
{
    int width = MIN(pen_room(&pen) / (int)snapshot->cpu_use_count, MOST_METER_WIDTH);

    for (size_t cpu = 0; cpu < snapshot->cpu_use_count; cpu++) {
        struct pen field = pen_take(&pen, width);

        pen_printf(&field, INK_LABEL, "%zu", cpu);
        pen_text(&field, INK_STRONG, "[");
        struct pen inside = pen_take(&field, pen_room(&field) - 2);

        if (isnan(snapshot->cpu_use[cpu]))
            pen_text(&inside, INK_FAINT, "-");
        else
            chart_meter(inside, snapshot->cpu_use[cpu]);
        pen_text(&field, INK_STRONG, "]");
    }
}

/* Returns the first CPU that is left. */
static size_t draw_group(struct pen pen, const struct snapshot *snapshot, size_t cpu, size_t each)
{
    double levels[GROUP];
    size_t count = 0;

    for (; count < GROUP && cpu < snapshot->cpu_use_count; count++) {
        levels[count] = NAN;
        for (size_t end = MIN(cpu + each, snapshot->cpu_use_count); cpu < end; cpu++)
            levels[count] = fmax(levels[count], snapshot->cpu_use[cpu]);
    }
    chart_history(pen, levels, count);
    return cpu;
}

int cpu_bars_draw(int y, const struct snapshot *snapshot, int most_lines)
{
    size_t count = snapshot ? snapshot->cpu_use_count : 0;
    size_t groups = MAX((COLS - LABEL_WIDTH - KEY_WIDTH) / (GROUP + 1), 1);
    size_t each = howmany(count, groups * GROUP * MAX(most_lines, 1));

    for (size_t cpu = 0; cpu < count; y++) {
        struct pen pen = pen_line(y, INK_PLAIN), label = pen_take(&pen, LABEL_WIDTH);

        if ((int)count * LEAST_METER_WIDTH <= pen_room(&pen)) {
            pen_text(&label, INK_LABEL, "Each");
            draw_meters(pen, snapshot);
            return y + 1;
        }
        bool is_first = !cpu;

        pen_printf(&label, INK_LABEL, is_first ? "CPU %zu" : "%5zu", cpu);
        for (size_t group = 0; group < groups; group++)
            cpu = draw_group(pen_take(&pen, GROUP + 1), snapshot, cpu, each);
        if (is_first && each > 1)
            pen_printf(&pen, INK_FAINT, "max of %zu", each);
    }
    return y;
}
