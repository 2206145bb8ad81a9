#include "metric/ranking.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct place {
    const struct row *row;
    double number;
    char *text;
    bool missing;
};

int ranking_parse_order(struct ranking_order *order, const struct metric_table *table,
                        const char *column, struct failure *failure)
{
    const char *name = column ? column + strspn(column, " \t") : "cpu_ns";
    int sign = *name == '+' || *name == '-' ? *name++ : 0;

    order->metric = metric_find(table, name);
    if (!order->metric) {
        char *names = metric_names(table);

        failure_format(failure, true, "--sort: no column '%s'; these rows have %s", name, names);
        free(names);
        return -EINVAL;
    }
    order->ascending = sign ? sign == '+' : order->metric->ascending;
    return 0;
}

static int compare_places(const void *left, const void *right, void *ascending)
{
    const struct place *a = left, *b = right;
    int order = a->text && b->text ? strcasecmp(a->text, b->text) : ORDER(a->number, b->number);

    if (a->missing != b->missing)
        return a->missing - b->missing;
    if (order)
        return *(const bool *)ascending ? order : -order;
    order = ORDER(b->row->usage.cpu_ns, a->row->usage.cpu_ns);
    if (!order)
        order = ORDER(a->row->who.pid, b->row->who.pid);
    return order ? order : ORDER(a->row->who.tid, b->row->who.tid);
}

static struct place place_row(const struct snapshot *snapshot, const struct row *row,
                              const struct metric *metric)
{
    struct place place = {.row = row};

    if (!metric)
        return place;
    if (metric->unit == UNIT_TEXT) {
        place.text = metric_text(metric, row);
        place.missing = !place.text;
        return place;
    }
    struct value value = metric_of_row(metric, snapshot->layout, row, snapshot->interval_ns);

    place.number = value.number;
    place.missing = value.missing;
    return place;
}

void ranking_add_to_other(struct row **other, const struct row *row,
                          const struct snapshot *snapshot)
{
    uint32_t all_threads = snapshot->total->tasks;

    if (!*other)
        *other = row_new(snapshot->layout, ROW_OTHER);
    row_add(*other, row, snapshot->layout);
    (*other)->tasks += row->tasks;
    /* One thread may be in several of the rows, as when it has exec'd. */
    if (all_threads && (*other)->tasks > all_threads)
        (*other)->tasks = all_threads;
}

void ranking_make(struct ranking *ranking, const struct snapshot *snapshot,
                  const struct ranking_order *order, size_t limit)
{
    size_t count = snapshot->row_count;
    struct place *places = memory_new(count, sizeof(*places));
    bool ascending = order && order->ascending;

    for (size_t i = 0; i < count; i++)
        places[i] = place_row(snapshot, snapshot->rows[i], order ? order->metric : NULL);
    qsort_r(places, count, sizeof(*places), compare_places, &ascending);

    *ranking = (struct ranking){.count = limit && limit < count ? limit : count};
    ranking->cut = count - ranking->count;
    ranking->rows = memory_new(ranking->count, sizeof(*ranking->rows));
    if (snapshot->other)
        ranking_add_to_other(&ranking->other, snapshot->other, snapshot);
    for (size_t i = 0; i < count; i++) {
        if (i < ranking->count)
            ranking->rows[i] = places[i].row;
        else
            ranking_add_to_other(&ranking->other, places[i].row, snapshot);
        free(places[i].text);
    }
    free(places);
}

void ranking_release(struct ranking *ranking)
{
    free(ranking->rows);
    free(ranking->other);
    *ranking = (struct ranking){0};
}
