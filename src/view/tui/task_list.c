#include "view/tui/task_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "metric/rollup.h"
#include "view/tui/bottleneck.h"
#include "view/tui/chart.h"

#define SPECIAL_ROWS 4 /* other, unattributed, outside and the absent task */

static int group_by(struct task_list *list, unsigned keys, struct failure *failure)
{
    const struct layout *layout = list->timeline->source->layout;

    list->keys = keys;
    list->metrics = metric_table_new(layout, keys);
    list->trend = trend_new(keys);
    list->order = (struct ranking_order){metric_find(list->metrics, "cpu_percent"), false};
    list->rollup = rollup_new(layout, keys);
    return rollup_filter(list->rollup, list->comm, failure);
}

int task_list_new(struct task_list **out, const struct timeline *timeline, unsigned keys,
                  const struct task_ref *within, const char *comm, struct failure *failure)
{
    struct task_list *list = memory_new(1, sizeof(*list));
    int error;

    *list = (struct task_list){.timeline = timeline, .within = within, .comm = comm};
    list->filter = memory_strdup("");
    error = group_by(list, keys, failure);
    if (error) {
        task_list_free(list);
        return error;
    }
    task_list_update(list);
    *out = list;
    return 0;
}

void task_list_free(struct task_list *list)
{
    if (!list)
        return;
    metric_table_free(list->metrics);
    rollup_free(list->rollup);
    trend_free(list->trend);
    ranking_release(&list->ranking);
    process_tree_free(list->tree);
    task_ref_free(list->selected);
    free(list->filter);
    free(list->rows);
    free(list->absent);
    free(list->other);
    free(list);
}

static void add_members(struct task_list *list, const struct snapshot *snapshot)
{
    struct snapshot members = {
        .layout = snapshot->layout,
        .time = snapshot->time,
        .interval_ns = snapshot->interval_ns,
        .rows = memory_new(snapshot->row_count, sizeof(*members.rows)),
        .total = row_new(snapshot->layout, ROW_TOTAL),
    };

    for (size_t i = 0; i < snapshot->row_count; i++) {
        if (task_ref_covers(list->within, snapshot->rows[i])) {
            members.rows[members.row_count++] = snapshot->rows[i];
            row_add(members.total, snapshot->rows[i], snapshot->layout);
        }
    }
    rollup_add(list->rollup, &members);
    free(members.rows);
    free(members.total);
}

static const struct snapshot *sum(struct task_list *list, const struct snapshot *snapshot)
{
    rollup_clear(list->rollup);
    if (list->within)
        add_members(list, snapshot);
    else
        rollup_add(list->rollup, snapshot);
    return list->tree ? process_tree_sum(list->tree, rollup_result(list->rollup))
                      : rollup_result(list->rollup);
}

/* After a jump in a recording, reads as much of the history as can be had without a delay. */
static void recall_history(struct task_list *list)
{
    const struct timeline *timeline = list->timeline;
    uint64_t deadline = duration_now(CLOCK_MONOTONIC) + TIMELINE_SLICE_NS;
    struct failure shown_on_stepping_there;

    for (size_t age = 1; age < TREND_LENGTH && age <= timeline->number; age++) {
        struct snapshot *earlier;

        if (trend_has(list->trend, timeline->number - age))
            continue;
        if (duration_now(CLOCK_MONOTONIC) + timeline->read_ns > deadline ||
            !timeline_is_at_hand(timeline, timeline->number - age))
            break;
        earlier = timeline_read(timeline, timeline->number - age, &shown_on_stepping_there);
        if (earlier)
            trend_add(list->trend, sum(list, earlier), timeline->number - age);
        snapshot_free(earlier);
    }
}

static bool passes_filter(const struct task_list *list, const struct row *row)
{
    const struct identity *who = &row->who;
    uint64_t id;
    char *name;
    bool found;

    if (!*list->filter)
        return true;
    if (text_to_number(list->filter, INT32_MAX, &id) && id &&
        (who->pid == (int32_t)id || who->tid == (int32_t)id))
        return true;
    name = row_name(row, list->keys);
    const char *const texts[] = {name,           who->process_comm, who->cgroup,
                                 who->container, who->container_id, who->pod,
                                 who->user,      who->cmdline};

    found = false;
    for (size_t i = 0; !found && i < ARRAY_SIZE(texts); i++)
        found = texts[i] && strcasestr(texts[i], list->filter);
    free(name);
    return found;
}

static void note_selection(struct task_list *list)
{
    const struct row *row =
        list->cursor.follows && list->count ? list->rows[list->cursor.at] : NULL;

    if (row && row == list->absent)
        return;
    task_ref_free(list->selected);
    list->selected = row ? task_ref_new(row, list->keys) : NULL;
    /* The stand-in borrows the strings of the task that has just been freed. */
    for (size_t i = 0; list->absent && i < list->count; i++) {
        if (list->rows[i] != list->absent)
            continue;
        memmove(&list->rows[i], &list->rows[i + 1], (--list->count - i) * sizeof(*list->rows));
        list->cursor.at -= list->cursor.at > i;
        break;
    }
    free(list->absent);
    list->absent = NULL;
}

static bool insert_absent(struct task_list *list)
{
    size_t at = MIN(list->cursor.at, list->count);
    struct row *row = row_new(list->sums->layout, list->selected->type);

    row->who = list->selected->who;
    if (row->who.ended > list->sums->time)
        row->who.ended = 0;
    if (list->selected->keys != list->keys || !passes_filter(list, row)) {
        free(row);
        return false;
    }
    memmove(&list->rows[at + 1], &list->rows[at], (list->count++ - at) * sizeof(*list->rows));
    list->rows[at] = list->absent = row;
    list->cursor.at = at;
    return true;
}

/* After a change of grouping, the selection passes to a row that holds it, or that it holds. */
static bool find_selected(struct task_list *list)
{
    struct task_ref regrouped = *list->selected;

    regrouped.keys = list->keys;
    for (size_t i = 0; i < list->count; i++) {
        if (task_ref_covers(list->selected, list->rows[i]) ||
            task_ref_covers(&regrouped, list->rows[i])) {
            list->cursor.at = i;
            return true;
        }
    }
    return insert_absent(list);
}

static void append(struct task_list *list, const struct row *row)
{
    if (row && (row->type == ROW_TASK || row->usage.cpu_ns) && passes_filter(list, row))
        list->rows[list->count++] = row;
}

static void cut_to_limit(struct task_list *list)
{
    bool spares_selected = list->selected && list->selected->keys == list->keys;
    size_t count = list->count;

    /* The rows of a tree hold each other, so they have no sum. */
    if (!list->limit || count <= list->limit || list->tree)
        return;
    list->count = list->limit;
    for (size_t i = list->limit; i < count; i++) {
        const struct row *row = list->rows[i];

        if (spares_selected && task_ref_covers(list->selected, row))
            list->rows[list->count++] = row;
        else
            ranking_add_to_other(&list->other, row, list->sums);
    }
}

static void append_other(struct task_list *list)
{
    const struct row *unmatched = list->ranking.other;

    free(list->other);
    list->other = NULL;
    if (unmatched && passes_filter(list, unmatched))
        ranking_add_to_other(&list->other, unmatched, list->sums);
    cut_to_limit(list);
    if (list->other && list->other->usage.cpu_ns)
        list->rows[list->count++] = list->other;
}

static void arrange(struct task_list *list)
{
    free(list->absent);
    list->absent = NULL;
    list->rows = memory_resize(list->rows, list->ranking.count + SPECIAL_ROWS, sizeof(*list->rows));
    list->count = 0;
    for (size_t i = 0; i < list->ranking.count; i++)
        append(list, list->ranking.rows[i]);
    list->matches = list->count;
    append_other(list);
    append(list, list->sums->unattributed);
    append(list, list->sums->outside);
    if (!list->selected || !find_selected(list))
        list->cursor = (struct cursor){.page = list->cursor.page};
    note_selection(list);
    list->cursor.count = list->count;
}

void task_list_sort(struct task_list *list, struct ranking_order order)
{
    list->order = order;
    ranking_release(&list->ranking);
    ranking_make(&list->ranking, list->sums, &list->order, 0);
    if (list->tree)
        process_tree_arrange(list->tree, &list->ranking);
    arrange(list);
}

static void widen_ids(struct task_list *list)
{
    int32_t highest = 0;

    for (size_t i = 0; i < list->sums->row_count; i++) {
        const struct identity *who = &list->sums->rows[i]->who;

        highest = MAX(highest, MAX(MAX(who->pid, who->tid), who->ppid));
    }
    list->id_digits = MAX(list->id_digits, MAX(snprintf(NULL, 0, "%d", highest), 5));
}

/* Some virtual PMUs accept the events and never count them. Once topdown has been seen, it keeps
 * its columns, so that they don't come and go. */
static void check_topdown(struct task_list *list)
{
    const struct layout *layout = list->sums->layout;
    struct measures total;

    measure_row(&total, layout, list->sums->total, list->sums->interval_ns);
    for (size_t kind = 0; kind < layout->kind_count; kind++) {
        list->has_had_topdown |= total.kinds[kind].topdown.part_count > 0;
        if (total.kinds[kind].ran)
            list->topdown_missing = total.kinds[kind].topdown.missing;
    }
    if (list->has_had_topdown)
        list->topdown_missing = NULL;
    else if (measure_topdown_missing(layout))
        list->topdown_missing = measure_topdown_missing(layout);
}

void task_list_update(struct task_list *list)
{
    const struct timeline *timeline = list->timeline;
    struct snapshot shown = timeline_shown(timeline);
    bool is_new = timeline->snapshot && !trend_has(list->trend, timeline->number);

    if (timeline->replay)
        recall_history(list);
    if (is_new) {
        list->sums = sum(list, timeline->snapshot);
        trend_add(list->trend, list->sums, timeline->number);
    }
    if (!is_new || timeline->shows_totals)
        list->sums = sum(list, &shown);
    widen_ids(list);
    check_topdown(list);
    task_list_sort(list, list->order);
}

static const struct metric *find_column(const struct task_list *list, const char *name)
{
    if (!strcasecmp(name, bottleneck_metric.name) && chart_has_topdown(list->metrics))
        return &bottleneck_metric;
    return metric_find(list->metrics, name);
}

void task_list_regroup(struct task_list *list, unsigned keys, bool as_tree)
{
    struct metric_table *old_metrics = list->metrics;
    struct ranking_order order = list->order;
    struct failure impossible; /* the pattern has been accepted once */

    rollup_free(list->rollup);
    trend_free(list->trend);
    process_tree_free(list->tree);
    list->tree = as_tree ? process_tree_new(list->timeline->source) : NULL;
    group_by(list, keys, &impossible);
    order.metric =
        find_column(list, order.metric->extra ? order.metric->heading : order.metric->name);
    if (order.metric)
        list->order = order;
    metric_table_free(old_metrics);
    task_list_update(list);
}

int task_list_sort_by_name(struct task_list *list, const char *column, struct failure *failure)
{
    struct ranking_order order = {find_column(list, column), true};

    if (order.metric != &bottleneck_metric) {
        int error = ranking_parse_order(&order, list->metrics, column, failure);

        if (error)
            return error;
    }
    /* The screen says why that column is missing, and rows that lack a value go by CPU use. */
    if (!order.metric->missing)
        task_list_sort(list, order);
    return 0;
}

void task_list_filter(struct task_list *list, const char *text)
{
    char *typed = memory_strdup(text);

    free(list->filter);
    list->filter = memory_strdup(text_trim(typed));
    free(typed);
    arrange(list);
}

bool task_list_key(struct task_list *list, int key)
{
    if (!cursor_key(&list->cursor, key))
        return false;
    note_selection(list);
    return true;
}

const struct row *task_list_choose(struct task_list *list)
{
    list->cursor.follows = true;
    note_selection(list);
    return list->count ? list->rows[list->cursor.at] : NULL;
}
