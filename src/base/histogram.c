#include "base/histogram.h"

#include <math.h>
#include <string.h>

/* Of a bin's mean to that of the bin before it. */
static double step_up_to(const struct histogram_bin *bin)
{
    return (bin->mean + 1) / (bin[-1].mean + 1);
}

static void join_closest(struct histogram *histogram)
{
    struct histogram_bin *end = histogram->bins + histogram->bin_count--;
    struct histogram_bin *upper = histogram->bins + 1;

    for (struct histogram_bin *bin = upper; bin < end; bin++)
        if (step_up_to(bin) < step_up_to(upper))
            upper = bin;
    struct histogram_bin *lower = upper - 1;

    lower->count += upper->count;
    lower->mean += (upper->mean - lower->mean) * (double)upper->count / (double)lower->count;
    memmove(upper, upper + 1, (end - upper - 1) * sizeof(*upper));
}

void histogram_add(struct histogram *histogram, double mean, uint64_t count)
{
    size_t place = histogram->bin_count;

    if (!count)
        return;
    histogram->bin_count++;
    for (; place && histogram->bins[place - 1].mean > mean; place--)
        histogram->bins[place] = histogram->bins[place - 1];
    histogram->bins[place] = (struct histogram_bin){mean, count};
    histogram->count += count;
    histogram->max = fmax(histogram->max, mean);
    if (histogram->bin_count > HISTOGRAM_BINS)
        join_closest(histogram);
}

void histogram_merge(struct histogram *sum, const struct histogram *part)
{
    for (size_t i = 0; i < part->bin_count; i++)
        histogram_add(sum, part->bins[i].mean, part->bins[i].count);
    sum->max = fmax(sum->max, part->max);
}

double histogram_quantile(const struct histogram *histogram, double share)
{
    uint64_t seen = 0;

    for (size_t i = 0; i < histogram->bin_count; i++) {
        seen += histogram->bins[i].count;
        if ((double)seen >= share * (double)histogram->count)
            return histogram->bins[i].mean;
    }
    return NAN;
}

uint64_t histogram_count_up_to(const struct histogram *histogram, double value)
{
    uint64_t count = 0;

    for (size_t i = 0; i < histogram->bin_count && histogram->bins[i].mean <= value; i++)
        count += histogram->bins[i].count;
    return count;
}
