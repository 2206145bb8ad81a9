#include "view/serve/counters.h"

#include <libiberty/hashtab.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "metric/scaling.h"
#include "model/overhead.h"
#include "view/serve/labels.h"

/* Enough for every group of the largest plan, so a counter that still lacks turns can't get any. */
#define LONGEST_WAIT_TURNS 200

static hashval_t hash_row(const void *row)
{
    return htab_hash_string(((const struct tally_row *)row)->key);
}

static int has_key(const void *row, const void *key)
{
    return !strcmp(((const struct tally_row *)row)->key, key);
}

static void free_row(void *pointer)
{
    struct tally_row *row = pointer;

    free(row->key);
    free(row->labels);
    free(row->waiting);
    free((char *)row->who.cgroup);
    free((char *)row->who.container_id);
    free(row);
}

struct tally *tally_new(const struct layout *layout, unsigned keys, size_t limit)
{
    struct tally *tally = memory_new(1, sizeof(*tally));

    tally->layout = layout;
    tally->quantities = quantities_new(layout);
    tally->keys = keys;
    tally->limit = limit;
    tally->by_key = htab_create_alloc(16, hash_row, has_key, free_row, memory_new, free);
    return tally;
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    htab_delete(tally->by_key);
    free(tally->rows);
    quantities_free(tally->quantities);
    free(tally);
}

static struct tally_row *insert_row(struct tally *tally, const struct row *row, const char *key)
{
    size_t count = tally->quantities->count;
    struct tally_row *added = memory_new(1, sizeof(*added) + count * sizeof(double));

    added->key = memory_strdup(key);
    added->waiting = row_new(tally->layout, row->type);
    added->who = (struct identity){.pid = row->who.pid,
                                   .tid = row->who.tid,
                                   .cgroup = memory_strdup(row->who.cgroup),
                                   .container_id = memory_strdup(row->who.container_id)};
    for (size_t i = 0; i < count; i++)
        added->totals[i] = NAN;
    *htab_find_slot_with_hash(tally->by_key, key, htab_hash_string(key), INSERT) = added;
    tally->rows = memory_grow(tally->rows, tally->row_count, &tally->row_capacity, sizeof(added));
    tally->rows[tally->row_count++] = added;
    tally->task_rows += row->type == ROW_TASK;
    return added;
}

/* NULL if there is no room for it. */
static struct tally_row *find_row(struct tally *tally, const struct row *row)
{
    char *labels = labels_identifying(row, tally->keys);
    struct tally_row *found = htab_find_with_hash(tally->by_key, labels, htab_hash_string(labels));

    if (!found && (row->type != ROW_TASK || tally->task_rows < tally->limit))
        found = insert_row(tally, row, labels);
    labels_add_container_names(&labels, row, tally->keys);
    /* Names are gained, but never lost when their files go before the container's last counts. */
    if (found && (!found->labels || strlen(labels) > strlen(found->labels))) {
        free(found->labels);
        found->labels = labels;
    } else {
        free(labels);
    }
    return found;
}

static void add_quantities(const struct tally *tally, double *totals, const struct row *row,
                           uint64_t interval_ns, bool rotating)
{
    struct measures measures;

    measure_row(&measures, tally->layout, row, interval_ns);
    for (size_t i = 0; i < tally->quantities->count; i++) {
        const struct quantity *quantity = &tally->quantities->all[i];
        double amount = quantity->rotates == rotating ? quantity->read(quantity, &measures) : NAN;

        if (!isfinite(amount))
            continue;
        /* A topdown part that is found by subtraction can come out just below zero. */
        amount = fmax(amount, 0);
        totals[i] = quantity->is_gauge || isnan(totals[i]) ? amount : totals[i] + amount;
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

static void add_row(struct tally *tally, struct tally_row *sum, const struct row *row,
                    uint64_t interval_ns)
{
    sum->gone_since = 0;
    add_quantities(tally, sum->totals, row, interval_ns, false);
    row_add(sum->waiting, row, tally->layout);
    if (sum->waiting->tasks < row->tasks)
        sum->waiting->tasks = row->tasks;
    sum->waiting_ns += interval_ns;
    if (needs_more_turns(tally->layout, sum->waiting))
        return;
    add_quantities(tally, sum->totals, sum->waiting, sum->waiting_ns, true);
    free(sum->waiting);
    sum->waiting = row_new(tally->layout, row->type);
    sum->waiting_ns = 0;
}

void tally_add(struct tally *tally, const struct snapshot *snapshot)
{
    struct row *other = row_new(tally->layout, ROW_OTHER);
    bool has_other = snapshot->other;

    if (snapshot->other)
        row_add(other, snapshot->other, tally->layout);
    for (size_t i = 0; i < snapshot->row_count; i++) {
        struct tally_row *sum = find_row(tally, snapshot->rows[i]);

        if (sum)
            add_row(tally, sum, snapshot->rows[i], snapshot->interval_ns);
        else
            row_add(other, snapshot->rows[i], tally->layout);
        has_other |= !sum;
    }
    /* Idle is left out, so that a sum over a whole metric is work done. */
    const struct row *rest[] = {has_other ? other : NULL, snapshot->unattributed,
                                snapshot->outside};

    for (size_t i = 0; i < ARRAY_SIZE(rest); i++) {
        if (rest[i])
            add_row(tally, find_row(tally, rest[i]), rest[i], snapshot->interval_ns);
    }
    free(other);
    losses_add(&tally->lost, &snapshot->lost);
    /* Memory is shown as it is now, not at its peak. */
    tally->cost.resident_bytes = tally->cost.kernel_bytes = 0;
    cost_add(&tally->cost, &snapshot->cost);
}

void tally_expire(struct tally *tally, uint64_t now, uint64_t linger_ns, tally_exists exists,
                  void *context)
{
    size_t kept = 0;

    for (size_t i = 0; i < tally->row_count; i++) {
        struct tally_row *row = tally->rows[i];

        if (row->waiting->type != ROW_TASK || exists(&row->who, context))
            row->gone_since = 0;
        else if (!row->gone_since)
            row->gone_since = now;
        if (row->gone_since && now - row->gone_since >= linger_ns) {
            htab_remove_elt_with_hash(tally->by_key, row->key, hash_row(row));
            tally->task_rows--;
        } else {
            tally->rows[kept++] = row;
        }
    }
    tally->row_count = kept;
}
