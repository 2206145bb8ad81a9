/* The spread of many values, in bounded memory. Near values share a bin, which keeps their mean. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HISTOGRAM_BINS 192

/* All zeros is empty. */
struct histogram {
    uint64_t count;
    double max;
    size_t bin_count;
    struct histogram_bin {
        double mean;
        uint64_t count;
    } bins[HISTOGRAM_BINS + 1]; /* rising; the last is room for an insertion */
};

/* Adds `count` values, none negative, that have this mean and are close together. */
void histogram_add(struct histogram *histogram, double mean, uint64_t count);
void histogram_merge(struct histogram *sum, const struct histogram *part);
/* The least value that `share` of all are no greater than, or NAN if there are none. */
double histogram_quantile(const struct histogram *histogram, double share);
uint64_t histogram_count_up_to(const struct histogram *histogram, double value);
