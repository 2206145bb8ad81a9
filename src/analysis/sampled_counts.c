#include "analysis/sampled_counts.h"

#include <math.h>

#include "base/memory.h"
#include "base/text.h"
#include "metric/metric.h"

#define NO_IPC "cycles and instructions weren't counted between its samples"
#define FEW_SAMPLES "it has too few samples"
#define MIN_SAMPLES 10
#define WIDEST_MARGIN 0.25
#define FORMULA_TOLERANCE 0.05 /* by which the vendors' formulas stray even on exact counts */

struct value sampled_count(const struct profile_weight *weight, size_t event)
{
    struct event_weight own = profile_weight_of(weight, event);

    return (struct value){.number = (double)own.period,
                          .flags = FLAG_ESTIMATED,
                          .error = own.samples ? 2 / sqrt((double)own.samples) : 1};
}

struct value sampled_ipc(const struct profile_setup *setup, const struct profile_weight *weight)
{
    struct value ipc = {.number = profile_weight_ipc(weight), .flags = FLAG_ESTIMATED};
    size_t cycles, instructions;

    if (!profile_setup_find_ipc(setup, &cycles, &instructions))
        return weight->cycles ? ipc : value_absent(NO_IPC);
    if (!weight->cycles || profile_weight_of(weight, cycles).samples < MIN_SAMPLES ||
        profile_weight_of(weight, instructions).samples < MIN_SAMPLES)
        return value_absent(FEW_SAMPLES);
    ipc.error =
        hypot(sampled_count(weight, cycles).error, sampled_count(weight, instructions).error);
    return ipc;
}

double sampled_ipc_number(const struct profile_setup *setup, const struct profile_weight *weight)
{
    struct value ipc = sampled_ipc(setup, weight);

    return ipc.missing ? NAN : ipc.number;
}

/* Each event overflows by itself, so their errors are independent. Returns the widest margin. */
static double fill_margins(struct sampled_topdown *sampled, const struct profile_setup *setup,
                           const struct profile_weight *weight, struct topdown_input *inputs)
{
    const struct topdown *topdown = &sampled->topdown;
    /* An event with no sample here may still have had a few due. */
    double least = 3 / (double)weight->samples, widest = 0;

    for (size_t event = 0; event <= setup->other_count; event++) {
        double count = inputs[event].count;
        struct topdown moved;

        inputs[event].count *= 1 + sampled_count(weight, event).error;
        topdown_compute_unchecked(&setup->topdown, inputs, setup->other_count + 1, &moved);
        inputs[event].count = count;
        for (size_t i = 0; i < topdown->part_count && i < moved.part_count; i++)
            sampled->margins[i] =
                hypot(sampled->margins[i], moved.parts[i].value - topdown->parts[i].value);
    }
    for (size_t i = 0; i < topdown->part_count; i++) {
        sampled->margins[i] = fmax(sampled->margins[i], least);
        widest = fmax(widest, sampled->margins[i]);
    }
    return widest;
}

/* Chance takes a part outside its range, but not by twice its margin. */
static void keep_in_range(struct sampled_topdown *sampled)
{
    struct topdown *topdown = &sampled->topdown;

    for (size_t i = 0; i < topdown->part_count; i++) {
        double *value = &topdown->parts[i].value;

        if (fabs(*value - 0.5) > 0.5 + FORMULA_TOLERANCE + 2 * sampled->margins[i]) {
            *topdown = (struct topdown){.missing = "its samples contradict each other"};
            return;
        }
        *value = fmin(fmax(*value, 0), 1);
    }
}

struct sampled_topdown sampled_topdown(const struct profile_setup *setup,
                                       const struct profile_weight *weight)
{
    const struct sampled_topdown too_few = {.topdown.missing = FEW_SAMPLES};
    struct topdown_input inputs[PROFILE_MAX_EVENTS];
    struct sampled_topdown sampled = {0};

    if (!*setup->topdown.method)
        return (struct sampled_topdown){.topdown.missing = "'--sample topdown' gives it"};
    if (weight->samples < MIN_SAMPLES)
        return too_few;
    for (size_t event = 0; event <= setup->other_count; event++)
        inputs[event] = (struct topdown_input){profile_setup_event(setup, event),
                                               sampled_count(weight, event).number};
    topdown_compute_unchecked(&setup->topdown, inputs, setup->other_count + 1, &sampled.topdown);
    if (sampled.topdown.missing)
        return sampled;
    if (fill_margins(&sampled, setup, weight, inputs) > WIDEST_MARGIN)
        return too_few;
    keep_in_range(&sampled);
    return sampled;
}

struct value sampled_part(const struct sampled_topdown *sampled, size_t index)
{
    if (index >= sampled->topdown.part_count)
        return value_absent(sampled->topdown.missing ?: FEW_SAMPLES);
    return (struct value){.number = sampled->topdown.parts[index].value,
                          .flags = FLAG_ESTIMATED,
                          .margin = sampled->margins[index]};
}

const struct part *sampled_topdown_largest(const struct sampled_topdown *sampled)
{
    const struct part_value *parts = sampled->topdown.parts, *largest = parts;

    for (size_t i = 1; i < sampled->topdown.part_count; i++)
        largest = parts[i].value > largest->value ? &parts[i] : largest;
    return sampled->topdown.part_count ? largest->part : NULL;
}

char *sampled_counts_describe(const struct profile_setup *setup,
                              const struct profile_weight *weight)
{
    struct sampled_topdown sampled = sampled_topdown(setup, weight);
    struct value ipc = sampled_ipc(setup, weight);
    char *text = NULL, cell[METRIC_CELL_SIZE];

    if (ipc.error > 0)
        text_append(&text, ", ", "IPC %.2f ±%.0f%%", ipc.number, ceil(100 * ipc.error));
    for (size_t i = 0; i < sampled.topdown.part_count; i++)
        text_append(&text, ", ", "%s %.0f%% ±%.0f", sampled.topdown.parts[i].part->name,
                    100 * sampled.topdown.parts[i].value, ceil(100 * sampled.margins[i]));
    if (*setup->topdown.method && sampled.topdown.missing)
        text_append(&text, ", ", "no topdown: %s", sampled.topdown.missing);
    for (size_t event = 1; !*setup->topdown.method && event <= setup->other_count; event++) {
        struct value count = sampled_count(weight, event);

        text_append(&text, ", ", "%s %s ±%.0f%%", profile_setup_event(setup, event),
                    metric_format(cell, UNIT_COUNT, count), ceil(100 * count.error));
    }
    return text;
}
