#include "base/spread.h"

#include <math.h>
#include <stdlib.h>

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

double spread_median(double *numbers, size_t count)
{
    qsort(numbers, count, sizeof(*numbers), ascending);
    return (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
}

struct spread spread_of(double *numbers, size_t count)
{
    struct spread spread = {.median = spread_median(numbers, count)};
    double sum = 0, squares = 0;

    for (size_t i = 0; i < count; i++)
        sum += numbers[i];
    spread.mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (numbers[i] - spread.mean) * (numbers[i] - spread.mean);
    spread.deviation = count > 1 ? sqrt(squares / (double)(count - 1)) : NAN;
    spread.min = numbers[0];
    spread.max = numbers[count - 1];
    return spread;
}
