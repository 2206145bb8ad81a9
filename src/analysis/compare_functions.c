#include "analysis/compare_functions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/profile_summary.h"
#include "base/memory.h"

/* The binary is left out, so that ./old and ./new can be compared, unless it is all that is known.
 */
static int by_name(const void *left, const void *right)
{
    const struct profile_function *a = ((const struct function_comparison *)left)->function;
    const struct profile_function *b = ((const struct function_comparison *)right)->function;
    int order = strcmp(a->name, b->name);

    if (order)
        return order;
    if (!strcmp(a->name, PROFILE_UNKNOWN))
        return strcmp(profile_binary_name(a->binary), profile_binary_name(b->binary));
    return (a->binary->type == BINARY_KERNEL) - (b->binary->type == BINARY_KERNEL);
}

static int by_change(const void *left, const void *right)
{
    double a = fabs(((const struct function_comparison *)left)->change.centre);
    double b = fabs(((const struct function_comparison *)right)->change.centre);

    return a == b ? by_name(left, right) : (a < b) - (a > b);
}

static struct profile_weight add_side(struct function_comparisons *all,
                                      const struct profile *profile, enum side side)
{
    struct function_summary summary = profile_summarize_functions(profile);

    all->entries = memory_resize(all->entries, all->count + summary.count, sizeof(*all->entries));
    for (size_t i = 0; i < summary.count && summary.entries[i].self.samples; i++) {
        all->entries[all->count] =
            (struct function_comparison){.function = summary.entries[i].function};
        all->entries[all->count++].weights[side] = summary.entries[i].self;
    }
    free(summary.entries);
    return summary.total;
}

static void join_namesakes(struct function_comparisons *all)
{
    size_t kept = 0;

    qsort(all->entries, all->count, sizeof(*all->entries), by_name);
    for (size_t i = 0; i < all->count; i++) {
        if (!kept || by_name(&all->entries[kept - 1], &all->entries[i])) {
            all->entries[kept++] = all->entries[i];
            continue;
        }
        for (enum side side = OLD; side < SIDES; side++)
            profile_weight_add(&all->entries[kept - 1].weights[side],
                               &all->entries[i].weights[side]);
    }
    all->count = kept;
}

/* The standard deviations that normal noise passes, either way, with the chance `risk`. */
static double deviations_for(double risk)
{
    double low = 0, high = 40;

    while (high - low > 1e-6)
        *(erfc((low + high) / 2 / M_SQRT2) > risk ? &low : &high) = (low + high) / 2;
    return high;
}

struct function_comparisons compare_functions(struct profile *const profiles[SIDES],
                                              const double scales[SIDES], double confidence)
{
    struct function_comparisons all = {0};
    struct profile_weight totals[SIDES];

    for (enum side side = OLD; side < SIDES; side++)
        totals[side] = add_side(&all, profiles[side], side);
    join_namesakes(&all);
    double deviations = deviations_for((1 - confidence) / (double)all.count);
    double whole = (double)totals[OLD].period * scales[OLD];

    for (struct function_comparison *entry = all.entries; entry < all.entries + all.count;
         entry++) {
        double variance = 0;

        for (enum side side = OLD; side < SIDES; side++) {
            const struct profile_weight *own = &entry->weights[side];
            const struct profile_weight *typical = own->samples ? own : &totals[side];
            double per_sample = scales[side] * (double)typical->period / (double)typical->samples;

            entry->amounts[side] = scales[side] * (double)own->period;
            /* Samples fall as a Poisson count does. The extra ones keep few from looking exact. */
            variance += per_sample * per_sample * ((double)own->samples + deviations);
        }
        double change = (entry->amounts[NEW] - entry->amounts[OLD]) / whole;
        double reach = deviations * sqrt(variance) / whole;

        entry->change = (struct confidence_interval){change, change - reach, change + reach};
    }
    qsort(all.entries, all.count, sizeof(*all.entries), by_change);
    return all;
}
