#include "view/tui/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/time_range.h"
#include "view/tui/chart.h"
#include "view/tui/paragraph.h"

#define LABEL_WIDTH 6
#define LEVEL_1_WIDTH 27 /* "x bad speculation 100.0%~" */

static int bar_width(void)
{
    return MIN(MAX(COLS / 4, 8), 50);
}

static char *describe_timeline(const struct timeline *timeline)
{
    struct snapshot shown = timeline_shown(timeline);
    char span[METRIC_CELL_SIZE], time[TIME_TEXT_SIZE] = "", place[48] = "";
    bool is_brief = shown.interval_ns < NS_PER_S / 2 && timeline->replay;

    metric_format_ns(span, timeline->replay || timeline->shows_totals ? shown.interval_ns
                                                                      : timeline->interval_ns);
    if (timeline->replay)
        snprintf(place, sizeof(place), "%zu/%zu  ", timeline->number + 1, timeline->interval_count);
    double share;
    const char *work = timeline_work(timeline, &share);

    if (work)
        snprintf(span, sizeof(span), "%d%%", (int)(100 * share));
    if (timeline->snapshot)
        time_format(time, timeline->snapshot->time, is_brief);
    return memory_printf(
        "%s%s %s  %s", place,
        work                     ? work
        : timeline->shows_totals ? "totals of"
        : timeline->replay       ? "over"
                                 : "every",
        span, *time && !(timeline->replay && COLS >= 100) ? time + TIME_OF_DAY_OFFSET : time);
}

int summary_title(int y, const struct timeline *timeline, const char *title)
{
    const char *badge = timeline->replay ? (timeline->paused ? " REPLAY " : " PLAYING ")
                                         : (timeline->paused ? " PAUSED " : "");
    char *state = describe_timeline(timeline);
    struct pen pen = pen_line(y, INK_PLAIN);

    pen_left(&pen, COLS - pen_width(badge) - pen_width(state) - 2, INK_STRONG, title);
    pen_take(&pen, 1);
    pen_text(&pen, INK_SORTED, badge);
    pen_printf(&pen, INK_PLAIN, " %s", state);
    free(state);
    return y + 1;
}

/* Returns the space between the brackets. */
static struct pen draw_frame(struct pen *pen, const char *label, int label_width)
{
    struct pen inside;

    pen_left(pen, label_width, INK_LABEL, label);
    pen_text(pen, INK_STRONG, "[");
    inside = pen_take(pen, bar_width());
    pen_text(pen, INK_STRONG, "]");
    return inside;
}

/* Kinds of core are named only where there are several. */
static int label_width(const struct layout *layout)
{
    int width = LABEL_WIDTH;

    for (size_t kind = 0; layout->kind_count > 1 && kind < layout->kind_count; kind++)
        width = MAX(width, pen_width(layout->kinds[kind].name) + 1);
    return width;
}

static void draw_metric(struct pen *pen, const char *label, const struct task_list *list,
                        const char *name, const struct measures *measures)
{
    const struct metric *metric = metric_find(list->metrics, name);

    if (metric->missing)
        return;
    pen_text(pen, INK_LABEL, label);
    chart_figure(pen, metric->unit, metric_value(metric, measures));
}

/* It grows from the left, so that it starts beside its figure. */
static void draw_history(struct pen pen, const struct task_list *list)
{
    double levels[TREND_LENGTH];
    size_t count = MIN(pen_room(&pen), TREND_LENGTH), first = 0;

    trend_get(list->trend, list->sums->total, list->timeline->number, levels, count);
    while (first < count && isnan(levels[first]))
        first++;
    chart_history(pen, levels + first, count - first);
}

int summary_usage(int y, const struct task_list *list, unsigned cpus)
{
    const struct snapshot *sums = list->sums;
    struct pen pen = pen_line(y, INK_PLAIN);
    struct pen meter = draw_frame(&pen, "CPU", label_width(sums->layout));
    struct measures measures;

    measure_row(&measures, sums->layout, sums->total, sums->interval_ns);
    if (!sums->interval_ns)
        return y + 1;
    chart_meter(meter,
                (double)sums->total->usage.cpu_ns / (double)sums->interval_ns / MAX(cpus, 1));
    draw_metric(&pen, " ", list, "cpu_percent", &measures);
    draw_metric(&pen, "  wait ", list, "wait_ns", &measures);
    if (sums->total->tasks)
        draw_metric(&pen, "  threads ", list, "tasks", &measures);
    draw_metric(&pen, "  IPC ", list, "ipc", &measures);
    pen_text(&pen, INK_LABEL, sums->layout->ipc_missing.text ? "  history " : " ");
    draw_history(pen, list);
    return y + 1;
}

struct breakdown {
    const struct metric_table *metrics;
    const struct measures *measures;
    int kind;
};

static struct value part_value(const struct breakdown *breakdown, const struct metric *metric)
{
    return measure_part(breakdown->measures, breakdown->kind, metric->part);
}

/* "frontend" for frontend_bound. The caller frees it. */
static char *part_words(const struct metric *metric)
{
    char *words = memory_strdup(metric->part->name), *suffix = strstr(words, "_bound");

    if (suffix)
        *suffix = '\0';
    for (char *gap = words; (gap = strchr(gap, '_'));)
        *gap = ' ';
    return words;
}

/* `rounded` makes a share a whole percentage. */
static void draw_part(struct pen pen, const struct breakdown *breakdown,
                      const struct metric *metric, bool rounded)
{
    struct value value = part_value(breakdown, metric);
    char *words = part_words(metric);

    if (metric->level == 1)
        pen_printf(&pen, chart_ink(breakdown->metrics, metric), "%s ",
                   chart_glyph(breakdown->metrics, metric));
    pen_printf(&pen, INK_PLAIN, "%s ", words);
    if (rounded && metric->unit == UNIT_SHARE)
        pen_printf(&pen, chart_value_ink(value, INK_STRONG), "%.0f%%%c", 100 * value.number,
                   metric_mark(value));
    else
        chart_figure(&pen, metric->unit, value);
    free(words);
}

static bool is_shown(const struct breakdown *breakdown, const struct metric *metric)
{
    return chart_stacks(metric) && !part_value(breakdown, metric).missing;
}

/* It doesn't depend on the value, so the legend stays still. */
static int legend_width(const struct metric *metric)
{
    char *words = part_words(metric);
    int width = pen_width(words) + pen_width(metric->unit == UNIT_SHARE ? "x  100%~" : "x  10.00~");

    free(words);
    return width;
}

/* Beside the bar if all of it fits there, and otherwise under it. */
static int draw_legend(struct pen pen, const struct breakdown *breakdown)
{
    const struct metric *first = breakdown->metrics->metrics, *metric;
    const struct metric *end = first + breakdown->metrics->count;
    int width = 0;

    pen_take(&pen, 1);
    for (metric = first; metric < end; metric++)
        width += is_shown(breakdown, metric) ? legend_width(metric) : 0;
    if (width > pen_room(&pen))
        pen_take(&pen, COLS);
    for (metric = first; metric < end; metric++) {
        if (!is_shown(breakdown, metric))
            continue;
        if (legend_width(metric) > pen_room(&pen)) {
            pen = pen_line(pen.y + 1, INK_PLAIN);
            pen_take(&pen, LABEL_WIDTH + 1);
        }
        draw_part(pen_take(&pen, legend_width(metric)), breakdown, metric, true);
    }
    return pen.y + 1;
}

static int draw_tree(int y, const struct breakdown *breakdown)
{
    const struct metric *first = breakdown->metrics->metrics;
    const struct metric *end = first + breakdown->metrics->count;

    for (const struct metric *parent = first; parent < end; parent++) {
        if (!is_shown(breakdown, parent))
            continue;
        struct pen pen = pen_line(y++, INK_PLAIN);
        struct pen field = pen_take(&pen, LEVEL_1_WIDTH);

        pen_take(&field, 2);
        draw_part(field, breakdown, parent, false);
        for (const struct metric *child = first; child < end; child++) {
            if (child->kind != ALL_KINDS || !child->part || child->missing ||
                child->part->parent != parent->part)
                continue;
            draw_part(pen_take(&pen, LEVEL_1_WIDTH), breakdown, child, false);
        }
    }
    return y;
}

static int draw_kind(int y, const struct breakdown *breakdown, bool level_2)
{
    static const char *const labels[] = {
        [TOPDOWN_SLOTS] = "Slots", [TOPDOWN_CPI_STACK] = "CPI", [TOPDOWN_STALLS] = "Stall"};
    const struct layout *layout = breakdown->measures->layout;
    const struct core_kind *kind = &layout->kinds[breakdown->kind];
    const struct kind_measures *core = &breakdown->measures->kinds[breakdown->kind];
    const char *label = core->topdown.part_count ? labels[core->topdown.family] : "";
    struct pen pen = pen_line(y, INK_PLAIN);
    struct pen bar =
        draw_frame(&pen, layout->kind_count > 1 ? kind->name : label, label_width(layout));

    chart_topdown(bar, breakdown->metrics, breakdown->measures, breakdown->kind);
    if (layout->kind_count > 1) {
        pen_text(&pen, INK_LABEL, " IPC ");
        chart_figure(&pen, UNIT_RATIO, core->ipc);
        pen_take(&pen, 1);
    }
    if (!core->topdown.part_count) {
        pen_printf(&pen, INK_FAINT, " %s", core->topdown.missing ? core->topdown.missing : "");
        return y + 1;
    }
    if (level_2 && core->topdown_flags & FLAG_SCALED && core->topdown_error > 0)
        pen_printf(&pen, INK_INEXACT, " error up to %.1f points",
                   ceil(core->topdown_error * 1000) / 10);
    if (level_2 && kind->topdown.level > 1)
        return draw_tree(y + 1, breakdown);
    y = draw_legend(pen, breakdown);
    if (level_2 && y > pen.y + 1 && core->topdown.family != TOPDOWN_STALLS)
        pen_text(&pen, INK_FAINT, " level 2 needs --td-level 2");
    return y;
}

int summary_topdown(int y, const struct task_list *list)
{
    const struct snapshot *sums = list->sums;
    struct measures measures;

    if (list->topdown_missing || !sums->interval_ns)
        return y;
    measure_row(&measures, sums->layout, sums->total, sums->interval_ns);
    for (size_t kind = 0; kind < sums->layout->kind_count; kind++) {
        if (measures.kinds[kind].ran)
            y = draw_kind(y, &(struct breakdown){list->metrics, &measures, (int)kind}, true);
    }
    return y;
}

/* With all the parts that the run may give. */
static int lines_of_kind(const struct task_list *list)
{
    const struct metric_table *table = list->metrics;
    int room = COLS - label_width(table->layout) - bar_width() - pen_width("[] ") -
               (table->layout->kind_count > 1 ? pen_width(" IPC 10.00~ ") : 0);
    int width = 0, lines = 1, used = COLS;

    for (size_t i = 0; i < table->count; i++) {
        int own = chart_stacks(&table->metrics[i]) ? legend_width(&table->metrics[i]) : 0;

        width += own;
        used += own;
        if (own && used > COLS) {
            lines++;
            used = LABEL_WIDTH + 1 + own;
        }
    }
    return width <= room ? 1 : lines;
}

int summary_steady_topdown(int y, const struct task_list *list)
{
    const struct layout *layout = list->sums->layout;
    int lines = lines_of_kind(list);
    struct measures measures;

    if (measure_topdown_missing(layout))
        return y;
    measure_row(&measures, layout, list->sums->total, list->sums->interval_ns);
    if (list->topdown_missing && !measure_ipc_missing(layout))
        summary_missing(y, list);
    for (int kind = 0; kind < (int)layout->kind_count; kind++, y += lines)
        if (!list->topdown_missing && list->sums->interval_ns)
            draw_kind(y, &(struct breakdown){list->metrics, &measures, kind}, false);
    return y;
}

int summary_missing(int y, const struct task_list *list)
{
    const struct layout *layout = list->sums->layout;
    const char *no_ipc = measure_ipc_missing(layout);
    const char *why = no_ipc ? no_ipc : list->topdown_missing;
    struct pen pen;

    if (!why)
        return y;
    pen = pen_line(y, INK_PLAIN);
    pen_printf(&pen, INK_INEXACT, "No %s: ", no_ipc ? "IPC" : "topdown");
    paragraph_abridge(pen, INK_INEXACT, why);
    return y + 1;
}
