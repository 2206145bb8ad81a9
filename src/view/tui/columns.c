#include "view/tui/columns.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/advice.h"
#include "base/memory.h"
#include "view/tui/bottleneck.h"
#include "view/tui/chart.h"
#include "view/tui/trend.h"

/* When each wish is granted, on the scale of a metric's priority. What comes before LONGER_WORDS
 * fits in 80 columns. */
enum {
    ESSENTIAL = 0,
    CORE = 11,
    LONGER_WORDS = 12,
    LONGER_NAME = 13,
    EVENTS = 14,
    ROOMY = 15,
    FULL_HEADINGS = 16,
    COMMANDS = 21,
    STATUS = 22,
    LONGER_COMMANDS = 35,
    LONG_PATH = 40,
    PLACES = 42,
    DEEPER_LEVELS = 44,
    WIDE = 85,
    WIDEST = 95,
};

#define MAX_WISHES_PER_COLUMN 4

struct wish {
    unsigned priority;
    size_t column;
    int width;
};

struct fitting {
    const struct columns_request *request;
    struct columns columns;
    struct wish *wishes;
    size_t wish_count;
};

const char *columns_brief_heading(char text[COLUMNS_BRIEF_SIZE], const struct metric *metric)
{
    const char *heading = metric->part->brief ?: metric->heading + (*metric->heading == '%');

    snprintf(text, COLUMNS_BRIEF_SIZE, "%.*s", metric->unit == UNIT_SHARE ? 3 : 4, heading);
    return text;
}

/* For the newest column. Its first wish is all or nothing; the others take what there is. */
static void wish(struct fitting *fitting, unsigned priority, int width)
{
    fitting->wishes[fitting->wish_count++] =
        (struct wish){priority, fitting->columns.count - 1, width};
}

static void offer(struct fitting *fitting, enum column_type type, const struct metric *metric,
                  unsigned priority, int width)
{
    fitting->columns.items[fitting->columns.count++] = (struct column){type, metric, 0};
    wish(fitting, metric == fitting->request->sorted ? ESSENTIAL : priority, width);
}

static int number_width(const struct fitting *fitting, const struct metric *metric)
{
    static const int digits[] = {
        [UNIT_COUNT] = 5, [UNIT_NS] = 6,   [UNIT_PERCENT] = 5, [UNIT_SHARE] = 5,
        [UNIT_RATIO] = 4, [UNIT_REAL] = 7, [UNIT_BYTES] = 5,
    };
    int width = metric->unit == UNIT_ID ? fitting->request->id_digits : digits[metric->unit];

    /* Where a mark may follow the column before, a gap comes first. */
    return MAX(width, pen_width(metric->heading)) + 1 + (metric->group >= GROUP_FORMULA);
}

static void offer_name(struct fitting *fitting, const struct metric *metric)
{
    bool is_path = metric->keys & (KEY_CGROUP | KEY_CONTAINER) || fitting->request->is_tree;

    offer(fitting, COLUMN_NAME, metric, ESSENTIAL, 11);
    wish(fitting, LONGER_NAME, is_path ? 28 : ROW_COMM_SIZE);
    wish(fitting, is_path ? LONG_PATH : WIDE, is_path ? 48 : 24);
    wish(fitting, WIDEST, is_path ? 100 : 24);
}

static void offer_history(struct fitting *fitting)
{
    offer(fitting, COLUMN_HISTORY, NULL, CORE, 6);
    wish(fitting, ROOMY, 10);
    wish(fitting, WIDE, TREND_LENGTH + 2);
}

static void offer_topdown(struct fitting *fitting)
{
    const struct metric_table *table = fitting->request->metrics;

    offer(fitting, COLUMN_BAR, NULL, CORE, 9);
    wish(fitting, ROOMY, 17);
    wish(fitting, WIDE, 41);
    for (const struct metric *metric = table->metrics; metric < table->metrics + table->count;
         metric++) {
        if (chart_stacks(metric))
            offer(fitting, COLUMN_NUMBER, metric, metric->priority,
                  metric->unit == UNIT_SHARE ? 4 : 5);
    }
    offer(fitting, COLUMN_BOTTLENECK, &bottleneck_metric, CORE, 11);
    wish(fitting, LONGER_WORDS, 12);
    wish(fitting, LONGER_NAME, ADVICE_BOTTLENECK_WIDTH + 1);
}

static bool is_named(const struct metric *metric, const char *name)
{
    return metric->group < GROUP_FORMULA && !strcmp(metric->name, name);
}

static void offer_number(struct fitting *fitting, const struct metric *metric)
{
    unsigned priority = metric->priority;

    if (metric->group >= GROUP_FORMULA)
        priority = MAX(priority, EVENTS);
    if (metric->level > 1 && priority < METRIC_OPTIONAL)
        priority = fitting->request->without_topdown ? METRIC_OPTIONAL : DEEPER_LEVELS;
    if (metric->extra == EXTRA_STATUS)
        priority = STATUS;
    if (is_named(metric, "pid") && (metric->keys & KEY_THREAD))
        priority = fitting->request->one_process ? METRIC_OPTIONAL : ROOMY;
    offer(fitting, COLUMN_NUMBER, metric, priority, number_width(fitting, metric));
    /* A time fills its column, so it would touch a mark on the number before it. */
    if (metric->unit == UNIT_NS)
        wish(fitting, WIDE, number_width(fitting, metric) + 1);
}

/* What explains a task comes first, and the scheduler's counts and other events after it. */
static bool leads(const struct metric *metric)
{
    return metric->unit == UNIT_ID || metric->traits & TRAIT_LEADS;
}

static bool shows_topdown(const struct columns_request *request)
{
    return chart_has_topdown(request->metrics) &&
           (!request->without_topdown || request->sorted->group == GROUP_TOPDOWN);
}

static void offer_text(struct fitting *fitting, const struct metric *metric)
{
    bool tells_where = is_named(metric, "cgroup") && !(metric->keys & KEY_CGROUP);

    if (metric->extra == EXTRA_STATUS) {
        offer(fitting, COLUMN_TEXT, metric, STATUS, 3);
    } else if (metric->extra == EXTRA_USER) {
        offer(fitting, COLUMN_TEXT, metric, metric->keys & KEY_USER ? METRIC_OPTIONAL : STATUS, 10);
    } else if (metric->extra == EXTRA_COMMAND_LINE) {
        offer(fitting, COLUMN_TEXT, metric, fitting->request->wants_commands ? CORE - 1 : COMMANDS,
              fitting->request->wants_commands ? fitting->request->width / 2 : 16);
        wish(fitting, LONGER_COMMANDS, 40);
        wish(fitting, WIDEST - 1, 200);
    } else {
        offer(fitting, COLUMN_TEXT, metric, tells_where ? PLACES : METRIC_OPTIONAL, 20);
        wish(fitting, WIDEST, 120);
    }
}

static void offer_all(struct fitting *fitting)
{
    const struct metric_table *table = fitting->request->metrics;
    const struct metric *end = table->metrics + table->count, *metric;
    const char *has_history = table->layout->ipc_missing.text ? "cpu_percent" : "ipc";

    for (metric = table->metrics; metric < end; metric++) {
        if (is_named(metric, "name"))
            offer_name(fitting, metric);
        else if (leads(metric) && !metric->missing)
            offer_number(fitting, metric);
        if (is_named(metric, has_history))
            offer_history(fitting);
    }
    if (shows_topdown(fitting->request))
        offer_topdown(fitting);
    for (metric = table->metrics; metric < end; metric++) {
        if (!leads(metric) && !metric->missing && !chart_stacks(metric) &&
            metric->unit != UNIT_TEXT)
            offer_number(fitting, metric);
    }
    for (metric = table->metrics; metric < end; metric++) {
        if (!leads(metric) && metric->unit == UNIT_TEXT)
            offer_text(fitting, metric);
    }
}

/* Those of level 1 widen together, or not at all. */
static int widen_headings(struct fitting *fitting, int room)
{
    struct columns *columns = &fitting->columns;
    int needed = 0;

    for (int apply = 0; apply < 2 && needed <= room; apply++) {
        for (struct column *column = columns->items; column < columns->items + columns->count;
             column++) {
            if (column->type != COLUMN_NUMBER || !column->width || !chart_stacks(column->metric))
                continue;
            if (apply)
                column->width = number_width(fitting, column->metric);
            else
                needed += number_width(fitting, column->metric) - column->width;
        }
        columns->brief = !apply;
    }
    return columns->brief ? room : room - needed;
}

static int grant(struct fitting *fitting, size_t index, int room)
{
    const struct wish *wish = &fitting->wishes[index];
    struct column *column = &fitting->columns.items[wish->column];
    bool is_first = !index || wish[-1].column != wish->column;
    int extra = 0;

    if (is_first && (wish->width <= room || wish->priority == ESSENTIAL))
        extra = wish->width;
    else if (!is_first && column->width)
        extra = MAX(MIN(wish->width - column->width, room), 0);
    column->width += extra;
    return room - extra;
}

struct columns columns_fit(const struct columns_request *request)
{
    size_t most = request->metrics->count + COLUMN_BOTTLENECK;
    struct fitting fitting = {
        .request = request,
        .columns.items = memory_new(most, sizeof(struct column)),
        .wishes = memory_new(most * MAX_WISHES_PER_COLUMN, sizeof(struct wish)),
    };
    int room = request->width;

    offer_all(&fitting);
    for (unsigned priority = 0; priority < METRIC_OPTIONAL; priority++) {
        if (priority == FULL_HEADINGS)
            room = widen_headings(&fitting, room);
        for (size_t i = 0; i < fitting.wish_count; i++) {
            if (fitting.wishes[i].priority == priority)
                room = grant(&fitting, i, room);
        }
    }
    free(fitting.wishes);
    return fitting.columns;
}
