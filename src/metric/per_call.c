#include "metric/per_call.h"

#include <math.h>

#include "metric/columns.h"

#define NO_CALL "no call ended"

enum length {
    LENGTH_MEDIAN,
    LENGTH_P99,
    LENGTH_MAX,
};

struct value per_call_doubt(struct value value, double probe_cost)
{
    if (probe_cost > ROW_SLIGHT_PROBE_COST * value.number) {
        value.flags |= FLAG_ESTIMATED;
        value.error = value.number > 0 ? ROW_PROBE_COST_ERROR * probe_cost / value.number : 1;
    }
    return value;
}

static struct value mean_of(struct value sum, const struct row *row)
{
    if (!row->usage.calls)
        return value_absent(NO_CALL);
    sum.number /= (double)row->usage.calls;
    return sum;
}

static struct value mean_time(const struct metric *metric, const struct measures *measures)
{
    const struct row *row = measures->row;
    struct value sum = measure_usage(row, usage_get(&row->usage, metric->index));

    return mean_of(per_call_doubt(sum, (double)row->usage.probe_ns), row);
}

static struct value mean_count(const struct metric *metric, const struct measures *measures)
{
    struct metric event = metric_for_event(measures->layout, metric->index);

    return mean_of(metric_value(&event, measures), measures->row);
}

static struct value length_of(const struct histogram *lengths, enum length which,
                              const struct row *row)
{
    if (!lengths->count)
        return value_absent(row->usage.calls ? "no call was measured from end to end" : NO_CALL);
    return (struct value){
        .number = round(which == LENGTH_MAX
                            ? lengths->max
                            : histogram_quantile(lengths, which == LENGTH_P99 ? 0.99 : 0.5)),
        .flags = lengths->count < row->usage.calls ? FLAG_PARTIAL : row->flags & FLAG_PARTIAL};
}

static struct value time_length(const struct metric *metric, const struct measures *measures)
{
    const struct row *row = measures->row;
    struct value value =
        length_of(&row_call_lengths(row, measures->layout)->ns, metric->index, row);

    return value.missing
               ? value
               : per_call_doubt(value, (double)row->usage.probe_ns / (double)row->usage.calls);
}

static struct value cycles_length(const struct metric *metric, const struct measures *measures)
{
    const struct row *row = measures->row;
    struct value sum = measure_cycles(measures->layout, row, ALL_KINDS);
    struct value value =
        length_of(&row_call_lengths(row, measures->layout)->cycles, metric->index, row);

    value.flags |= measures->flags & FLAG_IMPLAUSIBLE;
    if (value.missing || sum.missing)
        return value.missing ? value : sum;
    /* The sum's error gives back the cycles that were taken off. */
    return per_call_doubt(value, sum.flags & FLAG_ESTIMATED
                                     ? sum.number * sum.error / ROW_PROBE_COST_ERROR /
                                           (double)row->usage.calls
                                     : 0);
}

#define PER_CALL(name_, heading_, help_, unit_, value_, index_, traits_)                        \
    {                                                                                           \
        .name = PER_CALL_PREFIX name_, .heading = (heading_), .help = (help_), .unit = (unit_), \
        .group = GROUP_PER_CALL, .kind = ALL_KINDS, .value = (value_), .index = (index_),       \
        .traits = (traits_)                                                                     \
    }

const struct metric per_call_metrics[] = {
    PER_CALL("cpu_ns", "TIME/CALL", "a call's mean CPU time", UNIT_NS, mean_time,
             offsetof(struct usage, cpu_ns), 0),
    PER_CALL("wall_ns", "WALL/CALL", "a call's mean wall time", UNIT_NS, mean_time,
             offsetof(struct usage, wall_ns), 0),
    PER_CALL("median_ns", "MEDIAN", "of a call's wall time", UNIT_NS, time_length, LENGTH_MEDIAN,
             TRAIT_MAIN),
    PER_CALL("p99_ns", "P99", "of a call's wall time", UNIT_NS, time_length, LENGTH_P99,
             TRAIT_MAIN),
    PER_CALL("max_ns", "MAX", "of a call's wall time", UNIT_NS, time_length, LENGTH_MAX, 0),
    PER_CALL("median_cycles", "MEDIAN_CYC", "of a call's cycles", UNIT_COUNT, cycles_length,
             LENGTH_MEDIAN, 0),
    PER_CALL("p99_cycles", "P99_CYC", "of a call's cycles", UNIT_COUNT, cycles_length, LENGTH_P99,
             0),
    PER_CALL("max_cycles", "MAX_CYC", "of a call's cycles", UNIT_COUNT, cycles_length, LENGTH_MAX,
             0),
    {0},
};

struct metric per_call_metric_for_event(const struct layout *layout, size_t event)
{
    struct metric metric = metric_for_event(layout, event);

    metric.help = "the event's mean count in a call";
    metric.unit = UNIT_REAL;
    metric.group = GROUP_PER_CALL;
    metric.value = mean_count;
    return metric;
}

const char *per_call_missing(const struct metric *metric, const struct layout *layout)
{
    return metric->value == cycles_length ? measure_ipc_missing(layout) : NULL;
}
