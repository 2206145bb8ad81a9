/* The middle and the scatter of a list of numbers. Lists must not be empty, and get sorted. */
#pragma once

#include <stddef.h>

struct spread {
    double mean, median, min, max;
    double deviation; /* the sample's standard deviation; NAN for a single number */
};

double spread_median(double *numbers, size_t count);
struct spread spread_of(double *numbers, size_t count);
