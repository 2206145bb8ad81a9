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
    int order = strcmp(a->identity.plain, b->identity.plain);

    if (order)
        return order;
    if (profile_is_unnamed(a))
        return strcmp(profile_binary_name(a->binary), profile_binary_name(b->binary));
    return (a->binary->type == BINARY_KERNEL) - (b->binary->type == BINARY_KERNEL);
}

static int by_detail(const struct profile_function *a, const struct profile_function *b,
                     enum name_detail detail)
{
    int order = 0;

    if (detail >= DETAIL_PARAMETERS)
        order = strcmp(a->identity.parameters, b->identity.parameters);
    if (!order && detail >= DETAIL_SOURCE)
        order = strcmp(a->identity.source, b->identity.source);
    return order || detail < DETAIL_START ? order : ORDER(a->identity.start, b->identity.start);
}

static int by_identity(const void *left, const void *right)
{
    const struct function_comparison *a = left, *b = right;

    return by_name(a, b) ?: by_detail(a->function, b->function, DETAIL_START);
}

static int by_change(const void *left, const void *right)
{
    double a = fabs(((const struct function_comparison *)left)->change.centre);
    double b = fabs(((const struct function_comparison *)right)->change.centre);

    return a == b ? by_identity(left, right) : (a < b) - (a > b);
}

static bool has_build(const struct profile *profile, const struct profile_binary *binary)
{
    for (size_t i = 0; *binary->build_id && i < profile->binaries.count; i++)
        if (!strcmp(profile->binaries.items[i]->build_id, binary->build_id))
            return true;
    return false;
}

/* A nameless function is known by its address, which means something else in another build. */
static const struct profile_function *comparable(struct profile *const profiles[SIDES],
                                                 enum side side,
                                                 const struct profile_function *function)
{
    if (!profile_is_unnamed(function) ||
        has_build(profiles[side == OLD ? NEW : OLD], function->binary))
        return function;
    return profile_add_function(profiles[side], function->binary, NULL);
}

static struct profile_weight add_side(struct function_comparisons *all,
                                      struct profile *const profiles[SIDES], enum side side)
{
    struct function_summary summary = profile_summarize_functions(profiles[side]);

    all->entries = memory_resize(all->entries, all->count + summary.count, sizeof(*all->entries));
    for (size_t i = 0; i < summary.count && summary.entries[i].self.samples; i++) {
        all->entries[all->count] = (struct function_comparison){
            .function = comparable(profiles, side, summary.entries[i].function)};
        all->entries[all->count++].weights[side] = summary.entries[i].self;
    }
    free(summary.entries);
    return summary.total;
}

/* How much of their identity functions of one name can be matched by. An address holds only within
 * a build, and a function may move to another file, so the file counts only among namesakes. */
static enum name_detail detail_to_trust(const struct function_comparison *group, size_t count)
{
    const char *build_id = group->function->binary->build_id;
    bool one_build = *build_id, needs_source = false;

    for (size_t i = 0; i < count; i++) {
        const struct profile_function *function = group[i].function;

        if (!function->identity.start)
            return DETAIL_PLAIN;
        one_build &= !strcmp(function->binary->build_id, build_id);
        needs_source |= function->detail >= DETAIL_SOURCE;
    }
    return one_build ? DETAIL_START : needs_source ? DETAIL_SOURCE : DETAIL_PARAMETERS;
}

/* The least detail that tells apart all that can be, in a group that is sorted by identity. */
static enum name_detail detail_needed(const struct function_comparison *group, size_t count)
{
    enum name_detail trusted = detail_to_trust(group, count), needed = DETAIL_PLAIN;

    for (size_t i = 1; i < count; i++)
        while (by_detail(group[i - 1].function, group[i].function, trusted) &&
               !by_detail(group[i - 1].function, group[i].function, needed))
            needed++;
    return needed;
}

static void choose_details(struct function_comparisons *all)
{
    for (size_t start = 0, end = 0; start < all->count;) {
        while (end < all->count && !by_name(&all->entries[start], &all->entries[end]))
            end++;
        enum name_detail detail = detail_needed(&all->entries[start], end - start);

        while (start < end)
            all->entries[start++].detail = detail;
    }
}

static void join_matches(struct function_comparisons *all)
{
    size_t kept = 0;

    qsort(all->entries, all->count, sizeof(*all->entries), by_identity);
    choose_details(all);
    for (size_t i = 0; i < all->count; i++) {
        struct function_comparison *entry = &all->entries[i];
        struct function_comparison *last = kept ? &all->entries[kept - 1] : NULL;

        if (!last || by_name(last, entry) ||
            by_detail(last->function, entry->function, entry->detail)) {
            all->entries[kept++] = *entry;
            continue;
        }
        for (enum side side = OLD; side < SIDES; side++)
            profile_weight_add(&last->weights[side], &entry->weights[side]);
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
        totals[side] = add_side(&all, profiles, side);
    join_matches(&all);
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
