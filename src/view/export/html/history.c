#include "view/export/html/history.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "metric/ranking.h"
#include "metric/rollup.h"

/* What one row did in one interval: small, as a day has 86,400 of them. */
struct moment {
    hashval_t who;
    unsigned flags;
    uint64_t cpu_ns;
    double cycles, instructions; /* 0 if not measured */
};

struct interval {
    uint64_t time, length;
    size_t first, count; /* of its moments */
};

struct history {
    const struct layout *layout;
    unsigned keys;
    struct rollup *totals, *latest;
    struct interval *intervals;
    size_t interval_count, interval_capacity;
    struct moment *moments;
    size_t moment_count, moment_capacity;
};

struct history *history_new(const struct layout *layout, unsigned keys)
{
    struct history *history = memory_new(1, sizeof(*history));

    history->layout = layout;
    history->keys = keys;
    history->totals = rollup_new(layout, keys);
    history->latest = rollup_new(layout, keys);
    return history;
}

void history_free(struct history *history)
{
    if (!history)
        return;
    rollup_free(history->totals);
    rollup_free(history->latest);
    free(history->intervals);
    free(history->moments);
    free(history);
}

/* The same for a task in every rollup. A process or thread may change its name on the way. */
static hashval_t identify(const struct row *row, unsigned keys)
{
    const uint64_t numbers[] = {row->type, row->who.process_id, row->who.thread_id, row->who.image};
    unsigned named_keys = keys & ~(KEY_PROCESS | KEY_THREAD);
    hashval_t hash = iterative_hash(numbers, sizeof(numbers), 0);

    if (named_keys) {
        char *name = row_name(row, named_keys);

        hash = iterative_hash(name, strlen(name), hash);
        free(name);
    }
    return hash;
}

static void add_moment(struct history *history, const struct row *row, uint64_t interval_ns)
{
    struct moment moment = {.who = identify(row, history->keys), .cpu_ns = row->usage.cpu_ns};
    struct measures measures;

    measure_row(&measures, history->layout, row, interval_ns);
    if (!measures.ipc.missing) {
        moment.flags = measures.ipc.flags;
        moment.cycles = measure_cycles(history->layout, row, ALL_KINDS).number;
        moment.instructions = measure_instructions(history->layout, row, ALL_KINDS).number;
    } else if (moment.cpu_ns) {
        moment.flags = FLAG_PARTIAL;
    }
    *memory_append(history->moments, history->moment_count, history->moment_capacity) = moment;
}

void history_add(struct history *history, const struct snapshot *snapshot)
{
    struct ranking ranking;

    rollup_add(history->totals, snapshot);
    rollup_clear(history->latest);
    rollup_add(history->latest, snapshot);
    const struct snapshot *latest = rollup_result(history->latest);

    ranking_make(&ranking, latest, NULL, HISTORY_TASKS_PER_INTERVAL);
    *memory_append(history->intervals, history->interval_count, history->interval_capacity) =
        (struct interval){snapshot->time, snapshot->interval_ns, history->moment_count,
                          ranking.count + 1};
    add_moment(history, latest->total, snapshot->interval_ns);
    for (size_t i = 0; i < ranking.count; i++)
        add_moment(history, ranking.rows[i], snapshot->interval_ns);
    ranking_release(&ranking);
}

const struct snapshot *history_totals(struct history *history)
{
    return rollup_result(history->totals);
}

static struct history_point sum_intervals(const struct history *history, hashval_t who,
                                          const struct interval *intervals, size_t count)
{
    struct history_point point = {.time = intervals[count - 1].time};
    struct moment sum = {0};

    for (size_t i = 0; i < count; i++) {
        point.interval_ns += intervals[i].length;
        for (size_t m = 0; m < intervals[i].count; m++) {
            const struct moment *moment = &history->moments[intervals[i].first + m];

            if (moment->who != who)
                continue;
            point.known = true;
            sum.flags |= moment->flags;
            sum.cpu_ns += moment->cpu_ns;
            sum.cycles += moment->cycles;
            sum.instructions += moment->instructions;
        }
    }
    point.cpus = (double)sum.cpu_ns / (double)MAX(point.interval_ns, 1);
    if (sum.cycles > 0)
        point.ipc = (struct value){.number = sum.instructions / sum.cycles, .flags = sum.flags};
    else
        point.ipc.missing = "no cycles were counted";
    return point;
}

size_t history_of(const struct history *history, const struct row *row,
                  struct history_point points[HISTORY_MAX_POINTS])
{
    size_t step = howmany(history->interval_count, HISTORY_MAX_POINTS), count = 0;
    hashval_t who = identify(row, history->keys);

    for (size_t i = 0; i < history->interval_count; i += step)
        points[count++] = sum_intervals(history, who, &history->intervals[i],
                                        MIN(step, history->interval_count - i));
    return count;
}
