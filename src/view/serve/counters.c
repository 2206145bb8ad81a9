#include "view/serve/counters.h"

#include <libiberty/hashtab.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "metric/scaling.h"

/* Enough for every group of the largest plan, so a counter that still lacks turns can't get any. */
#define LONGEST_WAIT_TURNS 200

static hashval_t hash_row(const void *row)
{
    return labels_hash(&((const struct counters_row *)row)->key);
}

static int has_key(const void *row, const void *key)
{
    return labels_equal(&((const struct counters_row *)row)->key, key);
}

static void free_row(void *pointer)
{
    struct counters_row *row = pointer;

    labels_release(&row->key);
    labels_release(&row->names);
    free(row->waiting);
    identity_release(&row->who);
    free(row);
}

struct counters *counters_new(const struct layout *layout, unsigned keys, size_t limit)
{
    struct counters *counters = memory_new(1, sizeof(*counters));

    counters->layout = layout;
    counters->series = series_list_new(layout);
    counters->keys = keys;
    counters->limit = limit;
    counters->by_key = htab_create_alloc(16, hash_row, has_key, free_row, memory_new, free);
    for (size_t i = 0; i < layout->region_count; i++)
        counters->regions[i] = counters_new(layout->regions[i].layout, keys, limit);
    return counters;
}

void counters_free(struct counters *counters)
{
    if (!counters)
        return;
    for (size_t i = 0; i < LAYOUT_MAX_REGIONS; i++)
        counters_free(counters->regions[i]);
    htab_delete(counters->by_key);
    free(counters->rows);
    series_list_free(counters->series);
    free(counters);
}

static struct counters_row *insert_row(struct counters *counters, const struct row *row,
                                       const struct labels *key)
{
    size_t count = counters->series->count;
    struct counters_row *added = memory_new(1, sizeof(*added) + count * sizeof(double));

    added->key = labels_identifying(row, counters->keys);
    added->waiting = row_new(counters->layout, row->type);
    added->who = identity_copy(&row->who);
    for (size_t i = 0; i < count; i++)
        added->totals[i] = NAN;
    *htab_find_slot_with_hash(counters->by_key, key, labels_hash(key), INSERT) = added;
    *memory_append(counters->rows, counters->row_count, counters->row_capacity) = added;
    counters->task_rows += row->type == ROW_TASK;
    return added;
}

/* NULL if there is no room for it. */
static struct counters_row *find_row(struct counters *counters, const struct row *row)
{
    struct labels key = labels_identifying(row, counters->keys);
    struct labels names = labels_of_container(row, counters->keys);
    struct counters_row *found = htab_find_with_hash(counters->by_key, &key, labels_hash(&key));

    if (!found && (row->type != ROW_TASK || counters->task_rows < counters->limit))
        found = insert_row(counters, row, &key);
    labels_release(&key);
    /* Names are gained, but never lost when their files go before the container's last counts. */
    if (found && names.count > found->names.count) {
        labels_release(&found->names);
        found->names = names;
    } else {
        labels_release(&names);
    }
    return found;
}

static void add_amounts(const struct counters *counters, double *totals, const struct row *row,
                        uint64_t interval_ns, bool rotating)
{
    struct measures measures;

    measure_row(&measures, counters->layout, row, interval_ns);
    for (size_t i = 0; i < counters->series->count; i++) {
        const struct series *series = &counters->series->all[i];
        double amount = series->rotates == rotating ? series->read(series, &measures) : NAN;

        if (!isfinite(amount))
            continue;
        /* A topdown part that is found by subtraction can come out just below zero. */
        amount = fmax(amount, 0);
        totals[i] = series->is_gauge || isnan(totals[i]) ? amount : totals[i] + amount;
    }
}

/* In one interval a row can get too few turns to be scaled, or so few that its topdown parts
 * disagree. Leaving that time out would count too little, so it joins the next. */
static bool needs_more_turns(const struct layout *layout, const struct row *row)
{
    struct measures measures;

    if (!(scaling_turns(row, row->usage.cpu_ns) < LONGEST_WAIT_TURNS))
        return false;
    measure_row(&measures, layout, row, 0);
    for (size_t k = 0; k < layout->kind_count; k++) {
        const struct core_kind *kind = &layout->kinds[k];
        unsigned flags = measures.kinds[k].topdown_flags;

        if (flags & FLAG_SCALED && flags & FLAG_INVALID)
            return true;
        for (size_t i = 0; i < kind->counter_count; i++)
            if (kind->counters[i].rotates &&
                scaling_lacks_turns(row, &row->readings[kind->first_reading + i]))
                return true;
    }
    return false;
}

static void add_row(struct counters *counters, struct counters_row *sum, const struct row *row,
                    uint64_t interval_ns)
{
    sum->gone_since = 0;
    add_amounts(counters, sum->totals, row, interval_ns, false);
    row_add(sum->waiting, row, counters->layout);
    if (sum->waiting->tasks < row->tasks)
        sum->waiting->tasks = row->tasks;
    sum->waiting_ns += interval_ns;
    if (needs_more_turns(counters->layout, sum->waiting))
        return;
    add_amounts(counters, sum->totals, sum->waiting, sum->waiting_ns, true);
    free(sum->waiting);
    sum->waiting = row_new(counters->layout, row->type);
    sum->waiting_ns = 0;
}

void counters_add(struct counters *counters, const struct snapshot *snapshot)
{
    struct row *other = row_new(counters->layout, ROW_OTHER);
    bool has_other = snapshot->other;

    if (snapshot->other)
        row_add(other, snapshot->other, counters->layout);
    for (size_t i = 0; i < snapshot->row_count; i++) {
        struct counters_row *sum = find_row(counters, snapshot->rows[i]);

        if (sum)
            add_row(counters, sum, snapshot->rows[i], snapshot->interval_ns);
        else
            row_add(other, snapshot->rows[i], counters->layout);
        has_other |= !sum;
    }
    /* Idle is left out, so that a sum over a whole metric is work done. */
    const struct row *rest[] = {has_other ? other : NULL, snapshot->unattributed,
                                snapshot->outside};

    for (size_t i = 0; i < ARRAY_SIZE(rest); i++) {
        if (rest[i])
            add_row(counters, find_row(counters, rest[i]), rest[i], snapshot->interval_ns);
    }
    free(other);
    losses_add(&counters->lost, &snapshot->lost);
    /* Memory is shown as it is now, not at its peak. */
    counters->cost.resident_bytes = counters->cost.kernel_bytes = 0;
    cost_add(&counters->cost, &snapshot->cost);
    for (size_t i = 0; i < counters->layout->region_count; i++) {
        counters_add(counters->regions[i], snapshot->regions[i]);
        losses_add(&counters->lost, &snapshot->regions[i]->lost);
    }
}

void counters_expire(struct counters *counters, uint64_t now, uint64_t linger_ns,
                     counters_exists exists, void *context)
{
    size_t kept = 0;

    for (size_t i = 0; i < counters->row_count; i++) {
        struct counters_row *row = counters->rows[i];

        if (row->waiting->type != ROW_TASK || exists(&row->who, context))
            row->gone_since = 0;
        else if (!row->gone_since)
            row->gone_since = now;
        if (row->gone_since && now - row->gone_since >= linger_ns) {
            htab_remove_elt_with_hash(counters->by_key, &row->key, hash_row(row));
            counters->task_rows--;
        } else {
            counters->rows[kept++] = row;
        }
    }
    counters->row_count = kept;
    for (size_t i = 0; i < counters->layout->region_count; i++)
        counters_expire(counters->regions[i], now, linger_ns, exists, context);
}
