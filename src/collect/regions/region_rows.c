#include "collect/regions/region_rows.h"

#include <libiberty/hashtab.h>
#include <math.h>
#include <sys/param.h>

#include "base/memory.h"
#include "collect/count/counting.h"
#include "collect/from_kernel.h"

struct filling {
    struct snapshot *snapshot;
    const struct setup *setup;
    const struct probe_costs *costs;
    const struct counting *counting;
    htab_t owners;
};

/* The row that takes the lengths of a key. Those of a process go to any one of its threads. */
struct owner_row {
    uint64_t id;
    struct row *row;
};

static struct owner_row *owner_of(const struct filling *filling, uint64_t id,
                                  const struct calls_key *key)
{
    return memory_id_entry(filling->owners, (id + key->image) * 0x9e3779b97f4a7c15ULL + key->cgroup,
                           sizeof(struct owner_row));
}

static uint64_t less(uint64_t amount, double cost)
{
    return amount - MIN(amount, (uint64_t)llround(cost));
}

/* `share` is the kind's part of the calls' CPU time. Returns the time that the probes took. */
static double take_off_probes(const struct filling *filling, const struct call_sums *sums, size_t k,
                              double share, struct reading *reading)
{
    const struct kind_setup *kind = &filling->setup->kinds[k];
    double costs[MAX_CHANNELS];

    for (size_t channel = 0; channel < MAX_CHANNELS; channel++)
        costs[channel] = share * ((double)sums->calls * filling->costs->own[k][channel] +
                                  (double)sums->inner_hits * filling->costs->inner[k][channel]);
    double enabled_ns = (double)sums->blocks[kind->block + CHANNEL_ENABLED];
    /* Counts that still hold the probes are doubted by the probes' share of the time. */
    double left_in =
        filling->costs->is_time_only[k] ? fmin(1, costs[CHANNEL_ENABLED] / fmax(enabled_ns, 1)) : 0;

    for (const struct group_setup *group = kind->groups; group < kind->groups + kind->group_count;
         group++) {
        for (const double *cost = &costs[group->channel + 1];
             cost <= &costs[group->channel + group->count]; cost++, reading++) {
            reading->count = less(reading->count, *cost);
            if (*cost > ROW_SLIGHT_PROBE_COST * (double)reading->count)
                reading->variance = pow(*cost * ROW_PROBE_COST_ERROR / 2, 2);
            if (left_in > ROW_SLIGHT_PROBE_COST)
                reading->variance = pow((double)reading->count * left_in / 2, 2);
        }
    }
    return costs[CHANNEL_ENABLED];
}

static void fill_amounts(const struct filling *filling, const struct call_sums *sums,
                         struct row *row)
{
    const struct setup *setup = filling->setup;
    struct reading *reading = row->readings;
    uint64_t cpu_ns = 0;
    double probe_ns = 0;

    for (size_t k = 0; k < setup->kind_count; k++)
        cpu_ns += sums->blocks[setup->kinds[k].block + CHANNEL_ENABLED];
    for (size_t k = 0; k < setup->kind_count; k++) {
        const __u64 *block = sums->blocks + setup->kinds[k].block;
        struct reading *first = reading;

        reading = readings_from_kernel(first, &setup->kinds[k], block, false);
        probe_ns += take_off_probes(filling, sums, k,
                                    (double)block[CHANNEL_ENABLED] / (double)(cpu_ns ?: 1), first);
    }
    usage_add_from_kernel(&row->usage, &(struct totals){0}, &sums->totals);
    /* The scheduler's own sum moves a tick at a time, so it is too coarse for most calls. */
    row->usage.cpu_ns = less(cpu_ns, probe_ns);
    row->usage.wall_ns = less(sums->wall_ns, probe_ns);
    row->usage.probe_ns = (uint64_t)probe_ns;
    row->usage.calls = sums->calls;
    row->usage.unfinished_calls = sums->unfinished;
    row->usage.sleep_ns = sums->sleep_ns;
    row->usage.blocked_ns = sums->blocked_ns;
    row->pieces.own = row->pieces.shared = (double)sums->pieces * PIECE_SQUARE_UNIT;
}

static void add_row(const void *key, void *value, void *context)
{
    const struct calls_key *whose = key;
    const struct call_sums *sums = value;
    const struct filling *filling = context;
    struct snapshot *snapshot = filling->snapshot;
    struct row *row = row_new(snapshot->layout, ROW_TASK);
    struct call_lengths *lengths = row_call_lengths(row, snapshot->layout);

    row->tasks = 1;
    row->flags = sums->missed ? FLAG_PARTIAL : 0;
    row->who = identity_from_kernel(&sums->who);
    row->who.last_cpu = (int32_t)sums->totals.cpu;
    row->who.uid = sums->totals.uid;
    if (filling->setup->track_cgroups)
        row->who.cgroup =
            snapshot_keep_string(snapshot, counting_cgroup(filling->counting, whose->cgroup));
    fill_amounts(filling, sums, row);
    lengths->ns.max = (double)sums->longest_ns;
    lengths->cycles.max = (double)sums->most_cycles;
    owner_of(filling, filling->setup->rows_by_thread ? whose->id : sums->who.process_id, whose)
        ->row = row;
    snapshot_add_row(snapshot, row);
}

static void add_length(const void *key, void *value, void *context)
{
    const struct calls_key *whose = key;
    const struct length_bucket *bucket = value;
    const struct filling *filling = context;
    const struct row *row = owner_of(filling, whose->id, whose)->row;

    if (!row || !bucket->calls)
        return;
    struct call_lengths *lengths = row_call_lengths(row, filling->snapshot->layout);

    histogram_add(whose->bucket & BUCKET_OF_CYCLES ? &lengths->cycles : &lengths->ns,
                  (double)bucket->sum / (double)bucket->calls, bucket->calls);
}

/* Such as a counter that stood still: see collect/count/stuck.h. */
static void forget_what_the_run_lacks(struct row *row, const struct snapshot *run)
{
    for (size_t i = 0; i < run->layout->reading_count; i++)
        if (run->total->readings[i].enabled_ns && !run->total->readings[i].running_ns)
            row->readings[i] = (struct reading){.enabled_ns = row->readings[i].enabled_ns};
}

int region_rows_fill(struct snapshot *region, const struct snapshot *run,
                     struct region_programs *programs, const struct probe_costs *costs,
                     const struct counting *counting)
{
    struct filling filling = {region, &programs->setup, costs, counting, memory_id_table()};
    int error = region_programs_empty(programs, add_row, add_length, &filling);

    htab_delete(filling.owners);
    region->time = run->time;
    region->interval_ns = run->interval_ns;
    for (size_t i = 0; i < region->row_count; i++) {
        forget_what_the_run_lacks(region->rows[i], run);
        row_add(region->total, region->rows[i], region->layout);
    }
    return error;
}
